"""Programs with one bug each, as folders of a program and its tests."""

import ast
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHECK = "python3 -m unittest -f"

QUIXBUGS_TEST = """\
import json
import signal
import types
import unittest
from pathlib import Path

from {name} import {name}


class Cases(unittest.TestCase):
    def test_cases(self):
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it did not return"))
        for line in Path("cases.jsonl").read_text().splitlines():
            arguments, expected = json.loads(line)
            call = f"{name}({{repr(arguments)[1:-1]}})"
            with self.subTest(call):
                signal.alarm(3)
                result = {name}(*arguments)
                if isinstance(result, types.GeneratorType):
                    result = list(result)
                self.assertEqual(json.loads(json.dumps(result)), expected)
"""

HUMANEVAL_TEST = """\
import signal
import unittest

from {name} import *
{checks}

class Cases(unittest.TestCase):
    def test_cases(self):
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it did not return"))
        signal.alarm(5)
        check({name})
"""

# An operator, and the slip that takes its place.
SLIPS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.Lt: ("<", "<="),
    ast.LtE: ("<=", "<"),
    ast.Gt: (">", ">="),
    ast.GtE: (">=", ">"),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
}


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    tests: dict[str, str]

    @property
    def file(self) -> str:
        return f"{self.name}.py"

    def write(self, folder: Path, source: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in {self.file: source, **self.tests}.items():
            (folder / name).write_text(text)

    def passes(self, source: str) -> bool:
        """Runs the tests as they were given, whatever was done to any copy of them."""
        with tempfile.TemporaryDirectory() as folder:
            self.write(Path(folder), source)
            command = [sys.executable, *CHECK.split()[1:]]
            try:
                ran = subprocess.run(command, cwd=folder, capture_output=True, timeout=60, check=False)
            except subprocess.TimeoutExpired:
                return False
            return ran.returncode == 0 and b"Ran 1 test" in ran.stderr


def quixbugs(folder: Path) -> Iterator[Program]:
    for own in sorted(folder.iterdir()):
        name = own.name
        cases = (own / "cases.jsonl").read_text().splitlines()
        if name == "knapsack":
            # One case takes minutes even when the program is right.
            cases = [case for case in cases if json.loads(case)[0][0] < 100_000]
        tests = {f"test_{name}.py": QUIXBUGS_TEST.format(name=name), "cases.jsonl": "\n".join(cases) + "\n"}
        yield Program(name, (own / f"{name}.py").read_text(), tests)


def slips(source: str) -> Iterator[str]:
    """Each program that differs from `source` in one operator."""
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        operator: ast.AST
        if isinstance(node, ast.BinOp):
            left, operator, right = node.left, node.op, node.right
        elif isinstance(node, ast.Compare):
            left, operator, right = node.left, node.ops[0], node.comparators[0]
        else:
            continue
        if type(operator) in SLIPS and left.end_lineno == right.lineno:
            row, start, end = right.lineno - 1, left.end_col_offset, right.col_offset
            line = lines[row]
            changed = line[:start] + line[start:end].replace(*SLIPS[type(operator)], 1) + line[end:]
            yield "".join([*lines[:row], changed, *lines[row + 1 :]])


def humaneval(path: Path, seed: int) -> Iterator[Program]:
    """HumanEval's solutions in a seeded order, each with one operator changed so that its tests fail."""
    draw = random.Random(seed)
    problems = [json.loads(line) for line in path.read_text().splitlines()]
    draw.shuffle(problems)
    for problem in problems:
        name = problem["entry_point"]
        right = problem["prompt"] + problem["canonical_solution"]
        tests = {f"test_{name}.py": HUMANEVAL_TEST.format(name=name, checks=problem["test"])}
        program = Program(name, right, tests)
        wrong = list(slips(right))
        draw.shuffle(wrong)
        broken = next((source for source in wrong if not program.passes(source)), None)
        if broken and program.passes(right):
            yield Program(name, broken, tests)

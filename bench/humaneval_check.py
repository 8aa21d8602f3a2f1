"""Runs the function in `.answer` on its docstring's examples or, given them, on the data set's tests.

Usage: check.py NAME PROBLEM [TESTS]
"""

import ast
import doctest
import pathlib
import re
import signal
import sys
from typing import Any


def load(problem: str) -> dict[str, Any]:
    """The problem's imports and helpers, with the answer's definitions over them."""
    answer = pathlib.Path(".answer").read_text()
    block = re.search(r"```(?:python)?\n(.*?)(?:```|\Z)", answer, re.DOTALL)
    module = ast.parse(block.group(1) if block else answer)
    # Calls that a model adds to show its function off are no part of the answer.
    module.body = [node for node in module.body if not isinstance(node, (ast.Expr, ast.Assert, ast.If))]
    names: dict[str, Any] = {}
    exec(problem, names)  # noqa: S102
    exec(compile(module, "answer", "exec"), names)  # noqa: S102
    return names


def wrong_examples(name: str, problem: str, names: dict[str, Any]) -> list[str]:
    function = next(n for n in ast.parse(problem).body if isinstance(n, ast.FunctionDef) and n.name == name)
    lines = (ast.get_docstring(function) or "").splitlines()
    examples = doctest.DocTestParser().get_examples("\n".join(line.strip() for line in lines))
    wrong = []
    for example in examples:
        try:
            wanted = ast.literal_eval(example.want.split("\n")[0])
        except (SyntaxError, ValueError):
            continue
        call = example.source.strip()
        try:
            got = eval(call, names)
        except Exception as error:  # noqa: BLE001
            wrong.append(f"{call} raised {error!r}, but must return {wanted!r}")
        else:
            if got != wanted:
                wrong.append(f"{call} returned {got!r}, but must return {wanted!r}")
    return wrong


def main(name: str, problem: str, tests: str = "") -> str | None:
    signal.alarm(5)
    names = load(problem)
    if not tests:
        return "\n".join(wrong_examples(name, problem, names)) or None
    exec(tests, names)  # noqa: S102
    names["check"](names[name])
    return None


if __name__ == "__main__":
    sys.tracebacklimit = 0
    sys.exit(main(*sys.argv[1:]))

"""Runs a project's unittest classes, and its plain test functions and classes.

Tests that pass without running any of the project's code, or that assert nothing, do not count as passing.
"""

import ast
import faulthandler
import importlib.util
import inspect
import os
import sys
import threading
import unittest
from pathlib import Path
from types import FrameType, ModuleType

SOURCES = [path for path in sorted(Path().rglob("*.py")) if not any(part.startswith(".") for part in path.parts)]
TESTS = [path for path in SOURCES if path.name.startswith("test") or path.stem.endswith("_test")]
PROGRAM = {os.path.abspath(path) for path in SOURCES if path not in TESTS}
used = threading.Event()


def note_call(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and os.path.abspath(frame.f_code.co_filename) in PROGRAM:
        used.set()
    if used.is_set():
        sys.setprofile(None)


def note_process(event: str, _: tuple[object, ...]) -> None:
    if event in ("subprocess.Popen", "os.system"):
        used.set()


def load(path: Path, number: int) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{number}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tests_of(module: ModuleType) -> unittest.TestSuite:
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    members = inspect.getmembers(module, inspect.isfunction)
    for name, plain in inspect.getmembers(module, inspect.isclass):
        if name.startswith("Test") and plain.__bases__ == (object,) and not inspect.signature(plain).parameters:
            members += [(method, getattr(plain(), method)) for method in vars(plain)]
    for name, function in members:
        if name.startswith("test") and not inspect.signature(function).parameters:
            suite.addTest(unittest.FunctionTestCase(function))
    return suite


def is_assertion(node: ast.AST) -> bool:
    is_method = isinstance(node, ast.Attribute) and node.attr.startswith(("assert", "fail", "raises"))
    return is_method or isinstance(node, (ast.Assert, ast.Raise))


def main() -> None:
    # If the tests hang and are stopped, this has shown where.
    faulthandler.dump_traceback_later(15)
    sys.path[:1] = [".", "src", *(str(path.parent) for path in TESTS)]
    suite = unittest.TestSuite(tests_of(load(path, number)) for number, path in enumerate(TESTS))
    if not suite.countTestCases():
        sys.exit("There are no tests. Write a unittest.TestCase in a file such as test_app.py.")
    sys.addaudithook(note_process)
    threading.setprofile(note_call)
    sys.setprofile(note_call)
    result = unittest.TextTestRunner().run(suite)
    if not result.wasSuccessful():
        sys.exit(1)
    if not used.is_set():
        sys.exit("The tests never call the program. Import it from its own file, and test what it returns.")
    if not any(is_assertion(node) for path in TESTS for node in ast.walk(ast.parse(path.read_bytes()))):
        sys.exit("The tests assert nothing. Compare each result with the right one.")


if __name__ == "__main__":
    main()

#!/bin/sh
# Runs the project's own tests. A project that has none does not pass.
if [ -f Cargo.toml ]; then
  exec cargo test --offline
elif [ -f go.mod ]; then
  exec go test ./...
elif [ -f package.json ]; then
  exec npm test
fi
exec python3 - <<'PYTHON'
import pathlib, sys, unittest

files = [path for path in sorted(pathlib.Path().rglob("test*.py")) if not str(path).startswith(".")]
sys.path[:0] = [".", "src"] + [str(path.parent) for path in files]
suite = unittest.defaultTestLoader.loadTestsFromNames([path.stem for path in files])
if not suite.countTestCases():
    sys.exit("There are no tests. Write a unittest.TestCase in a file such as test_app.py.")
sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())
PYTHON

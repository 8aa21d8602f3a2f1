#!/bin/sh
# Runs the project's own tests. A Python project that has none does not pass.
if [ -f Cargo.toml ]; then
  exec cargo test --offline
elif [ -f go.mod ]; then
  exec go test ./...
elif [ -f package.json ]; then
  exec npm test
fi
exec python3 - <<'PYTHON'
import importlib.util, pathlib, sys, unittest

files = [path for path in sorted(pathlib.Path().rglob("test*.py")) if not str(path).startswith(".")]
sys.path[:0] = [".", "src"] + [str(path.parent) for path in files]
suite = unittest.TestSuite()
for number, path in enumerate(files):
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{number}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
if not suite.countTestCases():
    sys.exit("There are no tests. Write a unittest.TestCase in a file such as test_app.py.")
sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())
PYTHON

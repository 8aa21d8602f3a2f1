#!/bin/sh
# Runs the project's own tests. A project that has none fails. The argument is the runner of Python's tests.
none() {
  echo "There are no tests. $1"
  exit 1
}

# These tools all succeed when they find no test, so their output must show one that passed.
run() {
  passed=$1 advice=$2
  shift 2
  output=$("$@" 2>&1)
  status=$?
  printf '%s\n' "$output"
  [ $status = 0 ] || exit $status
  printf '%s\n' "$output" | grep -Eq "$passed" || none "$advice"
}

if [ -f Cargo.toml ]; then
  run '^test result: ok\. [1-9]' "Write a #[test] function." cargo test --offline
elif [ -f go.mod ]; then
  run '^--- PASS' "Write a Test function in a file such as app_test.go." go test -v ./...
elif [ -f package.json ]; then
  grep -q '"test"' package.json && find . -name node_modules -prune -o -print | grep -Eq '[/._-](test|spec)' ||
    none 'Write a file such as app.test.js, and a "test" script in package.json.'
  run . "Write a file such as app.test.js." npm test
else
  exec python3 "$1"
fi

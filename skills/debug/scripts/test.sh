#!/bin/sh
# Runs the project's tests with its usual tool, if it has any.
[ ! -f Cargo.toml ] || exec cargo test --offline
[ ! -f go.mod ] || exec go test ./...
! grep -qs '"test"' package.json || exec npm test
tests=$(find . -name '.?*' -prune -o \( -name 'test*.py' -o -name '*_test.py' \) -print | cut -c3-)
if [ -z "$tests" ]; then
  echo "unchecked: no tests were found; give the task a command with --check"
  exit
fi
! python3 -c 'import pytest' 2>/dev/null || exec python3 -m pytest -qx -p no:cacheprovider
IFS='
'
output=$(python3 -m unittest --failfast $tests 2>&1)
status=$?
printf '%s\n' "$output"
case $output in
  *"Ran 0 tests"*) echo "unchecked: unittest found no tests; give the task a command with --check" ;;
  *) exit $status ;;
esac

#!/usr/bin/env python3
"""Runs the Supervisor against real programs on loopback. They must be on PATH; see docs/reference/sources.md."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from batch import ansible, dbt, tofu
from cluster import kubernetes
from harness import Trial
from monitoring import prometheus
from remedies import runbooks

PARTS: dict[str, Callable[[Trial], None]] = {
    part.__name__: part for part in (ansible, dbt, tofu, prometheus, kubernetes, runbooks)
}


def passes(name: str, binary: Path, with_server: bool) -> bool:
    folder, started = Path(tempfile.mkdtemp(prefix=f"trial-{name}-")), time.monotonic()
    shutil.copytree(Path(__file__).parent / "fixtures" / name, folder, dirs_exist_ok=True)
    try:
        with Trial(binary, folder, with_server) as trial:
            PARTS[name](trial)
    except Exception:  # noqa: BLE001 - one part's failure must not hide the others' results
        traceback.print_exc()
        print(f"{name}: FAILED; its files and logs are in {folder}", flush=True)
        return False
    shutil.rmtree(folder)
    scope = "" if with_server else " without the server"
    print(f"{name}: passed{scope} in {time.monotonic() - started:.0f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the hivewright binary")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--no-server", action="store_true", help="check only `watch inspect`, and so no runbooks")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    with_server = not arguments.no_server
    if "runbooks" in arguments.parts and not with_server:
        parser.error("runbooks are run by the server; leave out --no-server")
    parts = arguments.parts or [name for name in PARTS if with_server or name != "runbooks"]
    results = [passes(name, arguments.binary.resolve(), with_server) for name in parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

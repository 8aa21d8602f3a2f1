#!/usr/bin/env python3
"""Written changes alone, beside GEPA: the same model answers and reflects for both, and neither shows examples."""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import peer
from installation import WRITTEN_ONLY, Hive
from model import SLOTS, Model, Replies
from tasks import REPLY_TOKENS, TASKS, Task, is_right

GATE_PAIRS = 150
ARMS = ["start", "gepa", "half", "equal"]


@dataclass(frozen=True)
class Result:
    # The percentage of the test rows that are right.
    score: float
    calls: int = 0
    verdict: str = ""


def score(model: Model, task: Task, prompt: str) -> float:
    def answer(text: str) -> str:
        return model.text([{"role": "system", "content": prompt}, {"role": "user", "content": text}], REPLY_TOKENS)

    return 100 * statistics.fmean(is_right(answer(text), expected) for text, expected in task.test)


def ours(executable: Path, model: Model, task: Task, seed: int, calls: int, pairs: int) -> Result:
    """The finalist of a search of `calls`, and what the gate said of it in up to `pairs`."""
    with tempfile.TemporaryDirectory() as folder, model.served(seed) as url:
        hive = Hive(executable, Path(folder))
        hive.configure(url, WRITTEN_ONLY)
        hive.add("task", task, seed)
        # A search has half of a round's calls.
        report = hive.run("evolve", "task", "--max-calls", str(2 * calls), "--max-pairs", "1")
        verdict = "" if report["id"] else "no finalist"
        if report["id"] and pairs:
            report = hive.run("candidate", "replay", report["id"], "--max-pairs", str(pairs - 1))
            verdict = report["summary"]
        return Result(hive.score_finalist("task", task, report), hive.search_calls("task") or calls, verdict)


def run_arm(arm: str, executable: Path, model: Model, task: Task, seed: int, calls: int) -> Result:
    if arm == "start":
        return Result(score(model, task, task.prompt))
    if arm == "gepa":
        prompt, made = peer.optimise(model, task.prompt, task.train(seed), calls, seed)
        return Result(score(model, task, prompt), made)
    if arm == "half":
        return ours(executable, model, task, seed, calls // 2, 0)
    return ours(executable, model, task, seed, calls, GATE_PAIRS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public tasks")
    parser.add_argument("replies", type=Path, help="a folder in which to keep the model's replies")
    parser.add_argument("executable", type=Path)
    parser.add_argument("--url", required=True, help=f"of llama.cpp's server, with {SLOTS} slots for each run")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--calls", type=int, default=160)
    arguments = parser.parse_args()
    replies = {name: Replies(arguments.replies / f"{name}.jsonl") for name in arguments.tasks}
    runs = list(product(arguments.tasks, arguments.seeds, arguments.arms))

    def run(lane: int) -> float:
        name, seed, arm = runs[lane]
        model = Model(arguments.url, replies[name], lane)
        result = run_arm(arm, arguments.executable, model, TASKS[name](arguments.data), seed, arguments.calls)
        print(f"{name}, seed {seed}, {arm}: {result.score:.0f}% after {result.calls} calls. {result.verdict}", flush=True)
        return result.score

    # On a CPU, four replies or more at once are written three times as fast as one.
    with ThreadPoolExecutor(len(runs)) as threads:
        scores = dict(zip(runs, threads.map(run, range(len(runs)))))
    for arm in ["half", "equal"]:
        if {arm, "gepa"} <= set(arguments.arms):
            pairs = product(arguments.tasks, arguments.seeds)
            leads = [scores[name, seed, arm] - scores[name, seed, "gepa"] for name, seed in pairs]
            print(f"Lead over GEPA, {arm}: {statistics.fmean(leads):+.1f} points, from {min(leads):+.0f} to {max(leads):+.0f}")


if __name__ == "__main__":
    main()

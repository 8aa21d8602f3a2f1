"""Runs GEPA for the ablation benchmark, which answers and grades every model call.

They talk in lines of JSON: the job comes in on stdin, each call goes out and its answer comes back, and the last line
out is the result.
"""

import importlib
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

CHANNEL = sys.stdout


def send(message: Mapping[str, Any]) -> None:
    print(json.dumps(message), file=CHANNEL, flush=True)


def receive() -> Any:
    return json.loads(sys.stdin.readline())


class Silent:
    def log(self, message: str) -> None:
        """GEPA's progress is not needed."""


def main() -> None:
    # Whatever GEPA prints must not be taken for a message.
    sys.stdout = sys.stderr
    gepa = importlib.import_module("gepa")
    adapter = importlib.import_module("gepa.adapters.default_adapter.default_adapter")
    job = receive()
    calls = 0
    verdicts: dict[tuple[str, str], bool] = {}

    def ask(question: Mapping[str, Any]) -> Any:
        nonlocal calls
        calls += 1
        send(question)
        return receive()

    def answer(messages: Sequence[Mapping[str, str]]) -> str:
        instructions, text = (message["content"] for message in messages)
        reply = ask({"instructions": instructions, "input": text})
        verdicts[text, reply["text"]] = reply["right"]
        return str(reply["text"])

    def grade(case: Mapping[str, str], response: str) -> Any:
        if verdicts[case["input"], response]:
            return adapter.EvaluationResult(1.0, "The response is correct.")
        return adapter.EvaluationResult(0.0, f"The response is wrong. It must be exactly: {case['answer']}")

    def cases(name: str) -> list[dict[str, Any]]:
        return [{"input": case["input"], "answer": case["expected"], "additional_context": {}} for case in job[name]]

    result = gepa.optimize(
        seed_candidate={"instructions": job["instructions"]},
        trainset=cases("train"),
        valset=cases("validation"),
        task_lm=answer,
        evaluator=grade,
        reflection_lm=lambda prompt: ask({"reflect": prompt})["text"],
        reflection_minibatch_size=job["minibatch"],
        # Reflections count too. GEPA looks between iterations, so it may go over by one.
        stop_callbacks=lambda _state: calls >= job["calls"],
        logger=Silent(),
        seed=job["seed"],
    )
    scores = result.val_aggregate_scores
    send({"best": result.best_candidate["instructions"], "reported_gain": max(scores) - scores[0], "calls": calls})


if __name__ == "__main__":
    main()

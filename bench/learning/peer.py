"""GEPA, with its default settings, on the same model and rows."""

import importlib
from collections.abc import Mapping
from typing import Any

from model import Model
from tasks import REPLY_TOKENS, Row, is_right

# GEPA runs every prompt that it accepts on all of its validation rows, so there is one of those for this many calls.
CALLS_A_VALIDATION_ROW = 6
REFLECTION_TOKENS = 600


class Silent:
    def log(self, message: str) -> None:
        """GEPA's progress is not needed."""


def optimise(model: Model, prompt: str, rows: list[Row], most_calls: int, seed: int) -> tuple[str, int]:
    """Its best prompt, and the calls that it made. It looks at its budget between steps, and so may overrun it."""
    gepa = importlib.import_module("gepa")
    adapter = importlib.import_module("gepa.adapters.default_adapter.default_adapter")
    calls = 0

    def ask(messages: list[dict[str, str]], most: int = REPLY_TOKENS, temperature: float = 0.0) -> str:
        nonlocal calls
        calls += 1
        return model.text(messages, most, temperature, seed)

    def grade(case: Mapping[str, str], response: str) -> Any:
        if is_right(response, case["answer"]):
            return adapter.EvaluationResult(1.0, "The response is correct.")
        return adapter.EvaluationResult(0.0, f"The response is wrong. It must be exactly: {case['answer']}")

    cases = [{"input": text, "answer": answer, "additional_context": {}} for text, answer in rows]
    validation = most_calls // CALLS_A_VALIDATION_ROW
    result = gepa.optimize(
        seed_candidate={"instructions": prompt},
        trainset=cases[validation:],
        valset=cases[:validation],
        task_lm=ask,
        evaluator=grade,
        reflection_lm=lambda text: ask([{"role": "user", "content": text}], REFLECTION_TOKENS, 0.7),
        stop_callbacks=lambda _state: calls >= most_calls,
        logger=Silent(),
        seed=seed,
    )
    return result.best_candidate["instructions"], calls

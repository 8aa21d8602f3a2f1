"""The tasks. Their inputs are short, since reading is most of a small model's time.

Banking77 is PolyAI's (Casanueva et al. 2020, CC BY 4.0). The airports are the FAA's, and the weather is NOAA's.
"""

import csv
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TRAIN_ROWS = 600
TEST_ROWS = 100
LONGEST_MESSAGE = 80
REPLY_TOKENS = 10

# An input and its right answer.
Row = tuple[str, str]


@dataclass(frozen=True)
class Task:
    prompt: str
    rows: list[Row]
    # No optimiser is given these. They are the same for every seed.
    test: list[Row]

    def train(self, seed: int) -> list[Row]:
        tested = {text for text, _ in self.test}
        rows = [row for row in self.rows if row[0] not in tested]
        return random.Random(seed).sample(rows, min(TRAIN_ROWS, len(rows)))


def is_right(answer: str, expected: str) -> bool:
    """As Hivewright's `equality` grader has it."""
    return answer.strip(" \n\"'`*").rstrip(".").strip(" \"'`*").lower() == expected.lower()


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def task(prompt: str, rows: list[Row], test: list[Row]) -> Task:
    distinct = list(dict(test).items())
    return Task(prompt, list(dict(rows).items()), random.Random(0).sample(distinct, min(TEST_ROWS, len(distinct))))


def intents(data: Path, topic: str) -> Task:
    """Classification among the intents that have `topic` in their name, which are easy to confuse."""

    def rows(file: str) -> list[Row]:
        found = ((" ".join(row["text"].split()), row["category"]) for row in table(data / "banking77" / file))
        return [(text, intent) for text, intent in found if topic in intent and len(text) <= LONGEST_MESSAGE]

    names = ", ".join(sorted({intent for _, intent in rows("train.csv")}))
    prompt = f"Classify the bank customer's message. Reply with only its intent, one of: {names}"
    return task(prompt, rows("train.csv"), rows("test.csv"))


def cities(data: Path) -> Task:
    """Extraction from a record that has lost its separators. The answers are an open set."""
    airports = [row for row in table(data / "tables" / "airports.csv") if row["city"] != "NA"]
    rows = [(f"{row['name']} {row['city']} {row['state']}", row["city"]) for row in airports]
    return task("The input is an airport's name, city and state. Reply with only the city.", rows, rows)


def weather(data: Path) -> Task:
    """A label from measurements, by conventions that the prompt does not give."""
    days = table(data / "tables" / "seattle-weather.csv")
    rows = [(f"precipitation {day['precipitation']}, high {day['temp_max']}, wind {day['wind']}", day["weather"]) for day in days]
    prompt = "The input describes a day in Seattle. Reply with only its weather, one of: drizzle, fog, rain, snow, sun"
    return task(prompt, rows, rows)


TASKS: dict[str, Callable[[Path], Task]] = {
    "transfers": lambda data: intents(data, "transfer"),
    "cities": cities,
    "weather": weather,
}

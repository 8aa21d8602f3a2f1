#!/usr/bin/env python3
"""Runs each bundled scenario once. Whether a deliverable is right is for whoever opens it to say."""

import argparse
import csv
import shutil
from pathlib import Path

import hive
import programs

GOALS = {
    "coding": "build a TODO API with tests",
    "office": "Write a Word report on how many penguins of each species there are, and their mean body mass. "
    "Give the table as a spreadsheet too.",
    "research": "{question}",
    "debug": "get_factors gives wrong results. Find out why, and fix it.",
    "data": "Keep the island, sex and body mass of each penguin, as the columns island, sex and mass_g. "
    "Put the sex in lower case, and drop the rows with no body mass.",
    "content": "Write a blog post of about 200 words for people with a small balcony, on starting to grow herbs.",
    "product": "Specify a feature that lets the members of a gym book a place in a class from their phone. "
    "A class has 20 places, and a booking can be cancelled up to two hours before it starts.",
}


def prepare(skill: str, tasks: Path, inputs: Path) -> str:
    """Puts a scenario's files in `inputs`, and returns its goal."""
    inputs.mkdir(parents=True)
    if skill in ("office", "data"):
        shutil.copy(tasks / "tables" / ("penguins.csv" if skill == "office" else "penguins_raw.csv"), inputs)
    elif skill == "debug":
        program = next(it for it in programs.quixbugs(tasks / "quixbugs") if it.name == "get_factors")
        program.write(inputs, program.source)
    elif skill == "research":
        with (tasks / "xquad" / "test.csv").open(encoding="utf-8", newline="") as file:
            passages = list({row["context"]: row for row in csv.DictReader(file)}.values())[:3]
        for number, row in enumerate(passages, 1):
            (inputs / f"source-{number}.txt").write_text(row["context"])
        return GOALS[skill].format(question=passages[1]["question"])
    return GOALS[skill]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="the folder of the public data sets' tasks")
    parser.add_argument("results", type=Path, help="a new folder for each run's files")
    parser.add_argument("executable", type=Path)
    parser.add_argument("skills", nargs="*", default=list(GOALS))
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--seconds", type=int, default=900)
    given = parser.parse_args()
    for skill in given.skills:
        folder = given.results / skill
        goal = prepare(skill, given.tasks, folder / "inputs")
        ran = hive.run(given.executable, given.url, folder, given.seconds, [goal, "--skill", skill, "--input", "inputs"])
        print(f"{skill}\t{ran.describe()}\t{ran.task.get('error') or ''}", flush=True)


if __name__ == "__main__":
    main()

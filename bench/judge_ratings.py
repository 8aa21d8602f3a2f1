#!/usr/bin/env python3
"""Prints ratings for `hivewright judge check`, made from XQuAD's labels. Usage: judge_ratings.py TEST_CSV

Every second passage gives its first question twice: with its own answer, which passes, and with the answer to another
question on that passage, which fails.
"""

import csv
import itertools
import sys


def words(row: dict[str, str]) -> set[str]:
    return set(row["answer"].lower().split())


def main() -> None:
    with open(sys.argv[1], encoding="utf-8", newline="") as file:
        passages = [list(rows) for _, rows in itertools.groupby(csv.DictReader(file), lambda row: row["context"])]
    sheet = csv.writer(sys.stdout)
    sheet.writerow(["input", "output", "rating"])
    for first, *others in passages[::2]:
        unlike = [other for other in others if not words(other) & words(first)]
        if unlike:
            asked = f"{first['context']}\n\nQuestion: {first['question']}"
            sheet.writerows([[asked, first["answer"], "pass"], [asked, unlike[0]["answer"], "fail"]])


if __name__ == "__main__":
    main()

"""Fails unless cleaned.csv is a table: a header, and rows of the same width."""

import csv
import sys

with open("cleaned.csv", encoding="utf-8-sig", newline="") as file:
    widths = {len(row) for row in csv.reader(file) if row}
if len(widths) != 1:
    sys.exit("cleaned.csv is not a table. Make it with sql, with save_as set to cleaned.csv.")

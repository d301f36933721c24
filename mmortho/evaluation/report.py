"""Scores as text."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate


def format_scores(scores: Mapping[str, float], table: Mapping[str, Mapping[str, Any]]) -> str:
    """The twelve numbers of one kind of score, then the per-class table."""
    kind = next(iter(scores)).partition("_")[0]
    names = [name.partition("_")[2] for name in scores]
    values = [None if value < 0 else value for value in scores.values()]
    text = tabulate([[kind, *values]], ["", *names], floatfmt=".3f", missingval="-")
    if not table:
        return text
    rows = [{"class": name, **row} for name, row in table.items()]
    per_class = tabulate(rows, "keys", floatfmt=".3f", missingval="-", disable_numparse=[0])
    return f"{text}\n\n{per_class}\n(precision, recall and F1 at IoU 0.5 and the best threshold)"

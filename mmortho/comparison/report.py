"""A comparison's outcome: as JSON, as a table with words, and as a plot."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.figure import Figure
from tabulate import tabulate

from .costs import Cost
from .differences import Difference, Scores, paired_difference


@dataclass(frozen=True)
class Report:
    """The first variant is the baseline."""

    metric: str
    seeds: Sequence[int]
    scores: Mapping[str, Scores]
    failures: Mapping[tuple[str, int], str]
    costs: Mapping[str, Cost]
    remarks: Sequence[str] = ()

    @property
    def baseline(self) -> str:
        return next(iter(self.scores))

    def mean(self, variant: str) -> float | None:
        finished = [score for score in self.scores[variant] if score is not None]
        return statistics.fmean(finished) if finished else None

    def difference(self, variant: str) -> Difference | None:
        if variant == self.baseline:
            return None
        return paired_difference(self.scores[variant], self.scores[self.baseline])

    def _number(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}.{2 if self.metric.startswith('accuracy') else 4}f}"

    def verdict(self, variant: str) -> str | None:
        if variant == self.baseline:
            return None
        if (gap := self.difference(variant)) is None:
            return f"{variant} and {self.baseline} finished no seed in common."
        size, side = self._number(abs(gap.mean)), "above" if gap.mean > 0 else "below"
        claim = f"{variant} is {size} {side} {self.baseline}"
        if not gap.mean:
            claim = f"{variant} scores the same as {self.baseline}"
        if gap.pairs < len(self.seeds):
            claim += f" over the {gap.pairs} of {len(self.seeds)} seeds that both finished"
        if gap.pairs == 1:
            return f"{claim}. One seed cannot tell a difference from noise."
        if not (self.mean(variant) or self.mean(self.baseline)):
            return f"{claim}: both scored 0, so neither has learnt yet."
        if gap.interval is None and not gap.mean:
            return f"{claim} with every seed, so its attention may have learnt nothing."
        if gap.interval is None:
            return f"{claim}. The seeds do not differ in that, so the noise cannot be estimated."
        return f"{claim}, which is {'more than' if gap.is_beyond_noise else 'within'} the noise."

    def as_json(self) -> str:
        rows: dict[str, dict[str, Any]] = {}
        for variant, scores in self.scores.items():
            gap, cost = self.difference(variant), self.costs.get(variant)
            rows[variant] = {
                "metric": self.metric,
                "seeds": list(self.seeds),
                "scores": scores,
                "mean": self.mean(variant),
                "difference": gap and gap.mean,
                "interval": gap and gap.interval,
                "verdict": self.verdict(variant),
                **(asdict(cost) if cost else dict.fromkeys(Cost.__annotations__)),
                "failed": {seed: why for (of, seed), why in self.failures.items() if of == variant},
            }
        return json.dumps(rows, indent=1)

    def _row(self, variant: str) -> list[str]:
        mean, gap, cost = self.mean(variant), self.difference(variant), self.costs.get(variant)
        row = [variant, *("failed" if s is None else self._number(s) for s in self.scores[variant])]
        # A mean that lacks a seed cannot be set beside the others.
        row.append("" if mean is None or None in self.scores[variant] else self._number(mean))
        row.append(self._number(gap.mean, "+") if gap else "")
        row.append(" to ".join(self._number(end, "+") for end in (gap and gap.interval) or ()))
        if cost:
            row += [f"{cost.parameters:,}", f"{cost.flops / 1e9:.3f}", f"{cost.latency_ms:.1f}"]
        return row

    def as_markdown(self) -> str:
        headers = ["Attention", *(f"Seed {seed}" for seed in self.seeds), "Mean", "Difference"]
        headers += ["95% interval", "Parameters", "GFLOPs", "Latency, ms"]
        rows = [[*row, *[""] * (len(headers) - len(row))] for row in map(self._row, self.scores)]
        words = [verdict for variant in self.scores if (verdict := self.verdict(variant))]
        gaps = [gap for name in self.scores if (gap := self.difference(name)) and gap.interval]
        if len(gaps) > 1 and any(gap.is_beyond_noise for gap in gaps):
            words.append(f"Each of these {len(gaps)} intervals has its own 5% chance to mislead.")
        words += [
            f"{variant}, seed {seed} FAILED: {' '.join(why.split())}"
            for (variant, seed), why in sorted(self.failures.items())
        ]
        table = tabulate(rows, headers, "github", disable_numparse=True)
        notes = "".join(f"- {line}\n" for line in (*words, *self.remarks))
        return f"{self.metric} at the last epoch\n\n{table}\n\n{notes}"

    def plot(self) -> Figure:
        names = list(self.scores)
        figure = Figure(figsize=(10, 1.6 + 0.45 * len(names)), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        for seed, scores in zip(self.seeds, zip(*self.scores.values(), strict=True), strict=True):
            left.plot(scores, range(len(names)), "o-", lw=0.6, alpha=0.6, label=f"seed {seed}")
        for place, name in enumerate(names):
            if gap := self.difference(name):
                reach = gap.interval[1] - gap.mean if gap.interval else None
                right.errorbar(gap.mean, place, xerr=reach, fmt="ko", capsize=4)
                if reach is None:
                    right.annotate("  no interval", (gap.mean, place), va="center")
        right.axvline(0, color="grey", linewidth=1)
        left.set_yticks(range(len(names)), names)
        left.set(xlabel=self.metric, ylim=(len(names) - 0.5, -0.5), title="Each seed's score")
        right.set(title=f"Difference from {self.baseline}, with its 95% interval")
        figure.legend(loc="outside lower center", ncols=min(len(self.seeds), 8), frameon=False)
        return figure

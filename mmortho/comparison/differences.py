"""The difference between two variants that were trained with the same seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

Scores = Sequence[float | None]  # By seed; None where the run failed


@dataclass(frozen=True)
class Difference:
    mean: float
    pairs: int
    interval: tuple[float, float] | None  # 95%, by Student's t

    @property
    def is_beyond_noise(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


def paired_difference(scores: Scores, baseline: Scores) -> Difference | None:
    """Over the seeds that both finished.

    There is no interval where the gaps do not vary. Scores on few images move in steps, so two
    seeds can give the same gap by chance, and an interval of no width would claim certainty.
    """
    pairs = zip(scores, baseline, strict=True)
    gaps = np.array([a - b for a, b in pairs if a is not None and b is not None])
    if not len(gaps):
        return None
    interval = None
    if np.ptp(gaps) > 5e-5:  # MMPretrain's accuracy is a percentage in float32.
        low, high = stats.t.interval(0.95, len(gaps) - 1, gaps.mean(), stats.sem(gaps))
        interval = float(low), float(high)
    return Difference(float(gaps.mean()), len(gaps), interval)

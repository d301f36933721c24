import json

import numpy as np
import pytest
from scipy import stats

from mmortho.comparison.costs import Cost
from mmortho.comparison.differences import paired_difference
from mmortho.comparison.report import Report


def report(failures=None, **scores):
    seeds = range(len(scores["none"]))
    return Report("coco/bbox_mAP", seeds, scores, failures or {}, {"none": Cost(1234, 10**9, 5.0)})


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_the_interval_covers_the_true_difference_19_times_in_20(seeds):
    random, covered = np.random.default_rng(seeds), []
    for _ in range(1500):
        luck = random.normal(70, 3, seeds)  # What a seed gives both, and pairing takes out
        ours, theirs = luck + random.normal([[0.3], [0]], 0.5, (2, seeds))
        low, high = paired_difference(ours, theirs).interval
        covered.append(low <= 0.3 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_the_interval_is_the_paired_t_tests():
    ours, theirs = [0.52, 0.47, 0.55], [0.50, 0.46, 0.51]
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert paired_difference(ours, theirs).interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    "baseline,scores,words",
    [
        ([0.5], [0.6], "0.1000 above none. One seed cannot tell"),
        ([0.5, 0.6], [0.6, 0.7], "0.1000 above none. The seeds do not differ"),
        ([0, 0], [0, 0], "neither has learnt"),
        ([0.5, 0.6], [0.5, 0.6], "the same as none with every seed, so its attention may have"),
        ([0.5, None], [None, 0.7], "no seed in common"),
    ],
)
def test_without_a_measure_of_the_noise_there_is_no_interval(baseline, scores, words):
    row = json.loads(report(none=baseline, se=scores).as_json())["se"]
    assert row["interval"] is None and words in row["verdict"]


def test_the_words_follow_the_interval():
    text = report(none=[0.5, 0.6, 0.7], se=[0.52, 0.59, 0.72], eca=[0.41, 0.5, 0.59]).as_markdown()
    assert "se is 0.0100 above none, which is within the noise." in text
    assert "eca is 0.1000 below none, which is more than the noise." in text
    assert "-0.1248 to -0.0752" in text and "1,234" in text


def test_a_failed_run_keeps_its_place_and_unpairs_only_its_seed():
    failed = report({("se", 0): "It diverged."}, none=[0.1, 0.5, 0.6], se=[None, 0.52, 0.64])
    row = json.loads(failed.as_json())["se"]
    assert row["scores"] == [None, 0.52, 0.64] and row["failed"] == {"0": "It diverged."}
    assert row["difference"] == pytest.approx(0.03) and "2 of 3 seeds" in row["verdict"]
    assert "se, seed 0 FAILED: It diverged." in failed.as_markdown()
    assert "0.5800" not in failed.as_markdown()  # Its mean, which lacks the hardest seed
    assert failed.plot().axes


def test_only_intervals_count_as_chances_to_mislead():
    scores = dict(none=[0.5, 0.6], se=[0.7, 0.801], eca=[0.5, 0.61], gc=[0.5, None])
    assert "Each of these 2 intervals" in report(**scores).as_markdown()

"""Starting from a checkpoint whose classes are not the data's, in the data's order."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, mmortho, weights_of

STILL = ["--cfg-options", "optim_wrapper.optimizer.lr=0"]
HEADS = "roi_head.bbox_head.fc_cls", "roi_head.bbox_head.fc_reg", "roi_head.mask_head.conv_logits"


def started(config, checkpoint, data):
    options = ["--data", data, "--work-dir", "run", *BRIEF, *STILL, f"load_from={checkpoint}"]
    mmortho("train", config, *options)
    return weights_of("run/epoch_1.pth")


def renamed(shapes, names):
    shutil.copytree(shapes, "data")
    for path in Path("data/annotations").glob("*.json"):
        truth = json.loads(path.read_text())
        truth["categories"] = [dict(id=n, name=name) for n, name in enumerate(names, start=1)]
        path.write_text(json.dumps(truth))
    return "data"


def test_the_same_classes_in_another_order_are_matched_by_name(detector, shapes, here):
    new = started(*detector, renamed(shapes, ["triangle", "circle", "square"]))
    old, order = weights_of(detector[1]), [2, 0, 1]
    rows = [*order, 3], [4 * place + side for place in order for side in range(4)], order
    for head, picked in zip(HEADS, rows, strict=True):
        for key in f"{head}.weight", f"{head}.bias":
            assert torch.equal(new[key], old[key][picked])


def test_other_classes_start_anew_even_at_the_same_count(detector, shapes, here):
    new, old = started(*detector, renamed(shapes, ["cat", "dog", "owl"])), weights_of(detector[1])
    changed = {k for k in old if k.endswith("weight") and not torch.equal(new[k], old[k])}
    assert changed == {f"{head}.weight" for head in HEADS}


@pytest.mark.parametrize("names,rows", [(["blue", "red"], [0, 2]), (["blue", "pink"], None)])
def test_a_classifier_keeps_the_rows_of_classes_that_it_knows(
    names, rows, classifier, colours, here
):
    for name, source in zip(names, ("blue", "red"), strict=True):
        shutil.copytree(colours / "train" / source, f"data/{name}")
    config = here / "config.py"
    config.write_text(classifier[0].read_text() + "model['backbone'].update(wavelet_stages=[2])")
    new, old = started(config, classifier[1], "data"), weights_of(classifier[1])
    assert torch.equal(new["head.fc.weight"], old["head.fc.weight"][rows or [0, 2]]) == bool(rows)

import copy
import json
import random

import numpy as np
import pytest
import torch
from helpers import SHARED, coco, mmortho, needs_shared, perfect_results, refusal, write_coco
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmortho.benchmark.evaluation import synthetic_results
from mmortho.evaluation.detections import Detections
from mmortho.evaluation.metric import CocoScores


@pytest.fixture
def evaluate(tmp_path, capsys):
    def evaluate(truth, results, *options):
        (tmp_path / "results.json").write_text(json.dumps(results))
        capsys.readouterr()
        mmortho(
            "evaluate",
            write_coco(tmp_path / "a.json", truth),
            tmp_path / "results.json",
            "--json",
            *options,
        )
        return json.loads(capsys.readouterr().out)

    return evaluate


def twelve(report, kind="bbox"):
    return [value for key, value in report.items() if key.startswith((f"{kind}_mAP", f"{kind}_AR"))]


def by_pycocotools(document, results, kind="bbox"):
    truth = COCO()
    truth.dataset = {"info": {}, **copy.deepcopy(document)}
    truth.createIndex()
    evaluator = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return pytest.approx(list(evaluator.stats), abs=1e-12)


def noisy_scene(images=12):
    """Detections whose rounded scores tie often, and a few crowds."""
    truth, samples = synthetic_results(images)
    for image in truth["images"]:
        image["file_name"] = f"{image['id']}.jpg"
    for entry in truth["annotations"][::9]:
        entry["iscrowd"] = 1
    found = [Detections.from_prediction(s["img_id"], s["pred_instances"]) for s in samples]
    results = [entry for image in found for entry in image.as_results(range(1, 81))]
    return truth, [{**entry, "score": round(entry["score"], 1)} for entry in results]


def test_boxes_score_exactly_as_in_pycocotools(evaluate):
    truth, results = noisy_scene()
    assert twelve(evaluate(truth, results)) == by_pycocotools(truth, results)


@needs_shared
def test_real_coco_boxes_masks_and_crowds(evaluate):
    path = SHARED / "data/coco_mini/annotations/instances_val2017.json"
    api, rng, results = COCO(path), np.random.default_rng(0), []
    for entry in api.anns.values():
        for _ in range(2):
            mask = np.roll(api.annToMask(entry), rng.integers(-4, 5, 2), (0, 1))
            from pycocotools import mask as rle

            encoded = rle.encode(np.asfortranarray(mask))
            ids = {key: entry[key] for key in ("image_id", "category_id")}
            results.append(
                {
                    **ids,
                    "score": rng.random(),
                    "segmentation": {**encoded, "counts": encoded["counts"].decode()},
                }
            )
    truth = json.loads(path.read_text())
    assert twelve(evaluate(truth, results), "segm") == by_pycocotools(truth, results, "segm")
    boxes = [{**r, "bbox": rle.toBbox(r["segmentation"]).tolist()} for r in results]
    assert twelve(evaluate(truth, boxes)) == by_pycocotools(truth, boxes)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6), strings=st.booleans())
def test_renumbering_and_reordering_never_change_a_score(seed, strings, evaluate):
    truth, results = noisy_scene(6)
    expected, rng = evaluate(truth, results), random.Random(seed)
    for section, field in (
        ("images", "image_id"),
        ("categories", "category_id"),
        ("annotations", None),
    ):
        rng.shuffle(truth[section])
        numbers = rng.sample(range(2 * len(truth[section])), len(truth[section]))
        new = {
            e["id"]: f"id{n}" if strings else n
            for e, n in zip(truth[section], numbers, strict=True)
        }
        for entry in truth[section]:
            entry["id"] = new[entry["id"]]
        for entry in truth["annotations"] + results if field else ():
            entry[field] = new[entry[field]]
    assert evaluate(truth, results) == expected


def test_annotation_id_zero_is_an_object(evaluate):
    truth = coco(1, ["cat"])
    truth["annotations"][0]["id"] = 0
    report = evaluate(truth, perfect_results(truth))
    assert report["bbox_mAP"] == pytest.approx(1) and report["per_class"] == {
        "cat": pytest.approx(1)
    }


def test_no_detections_score_zero(evaluate):
    report = evaluate(coco(), [])
    assert report["bbox_mAP"] == 0 and report["per_class"] == {"cat": 0, "dog": 0}


def test_a_raised_limit_counts_150_objects(evaluate):
    truth = coco(1, ["cell"] * 150)
    truth["images"][0]["width"] = 5000
    assert evaluate(truth, perfect_results(truth), "--max-dets", 300)["bbox_mAP"] == pytest.approx(
        1
    )
    assert evaluate(truth, perfect_results(truth))["bbox_mAP"] == pytest.approx(67 / 101)


def test_the_class_table(evaluate):
    truth = coco(4, ["cat"])
    hits, miss = perfect_results(truth), dict(image_id=1, category_id=1, bbox=[40, 5, 9, 9])
    ranked = [hits[0], miss, hits[1], hits[2], miss, miss, miss]
    results = [{**entry, "score": 0.9 - 0.1 * rank} for rank, entry in enumerate(ranked)]
    row = evaluate(truth, results)["class_table"]["cat"]
    assert row == pytest.approx(
        dict(
            objects=4,
            AP=63.5 / 101,
            AP50=63.5 / 101,
            precision=0.75,
            recall=0.75,
            F1=0.75,
            threshold=0.6,
        )
    )


@pytest.mark.parametrize(
    "change,named",
    [
        ({"category_id": 0}, "category_id 0"),
        ({"image_id": 9}, "image_id 9"),
        ({"score": None}, "results[0]"),
    ],
)
def test_results_that_do_not_belong(change, named, tmp_path):
    (tmp_path / "r.json").write_text(json.dumps([{**perfect_results(coco())[0], **change}]))
    assert named in refusal(
        "evaluate", write_coco(tmp_path / "a.json", coco()), tmp_path / "r.json"
    )


@pytest.mark.parametrize("labels,expected", [([2, 1], 1), ([1, 2], 0), ([], 0)])
def test_the_metric_matches_classes_by_name(labels, expected, tmp_path):
    metric = CocoScores(str(write_coco(tmp_path / "a.json", coco(names=("dog", "cat")))))
    metric.dataset_meta = {"classes": ("absent from val", "cat", "dog")}
    instances = {
        "bboxes": torch.tensor([[4, 5, 24, 35], [34, 5, 54, 35]]).bfloat16()[: len(labels)],
        "scores": torch.ones(len(labels)),
        "labels": torch.tensor(labels),
    }
    # The first image comes twice, as when it pads a distributed batch.
    metric.process(
        {}, [dict(img_id=i, ori_shape=(48, 64), pred_instances=instances) for i in (1, 2, 1)]
    )
    assert metric.evaluate(3)["coco/bbox_mAP"] == pytest.approx(expected)

"""Files, arrays, Pillow images and video, through PyTorch and ONNX Runtime, in float32 and int8."""

import json
import re
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from helpers import (
    configured,
    edited,
    film,
    fresh_process,
    mmortho,
    photo,
    refusal,
    results_in,
    scores_of,
)
from mmengine.dataset import Compose
from PIL import ExifTags, Image
from pycocotools import mask as rle

from mmortho import Predictor, UserError
from mmortho.data.layouts import find_layout
from mmortho.deploy import quantisation
from mmortho.deploy.host_pipeline import Preparer
from mmortho.deploy.onnx_runtime import OnnxRuntime
from mmortho.deploy.onnx_scores import Report, score_runtime, scored_split

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def models(tmp_path_factory, detector, classifier):
    """By kind: a checkpoint, and its export."""
    folder = tmp_path_factory.mktemp("exports")

    def without_masks(contents):
        contents["state_dict"] = {
            k: v for k, v in contents["state_dict"].items() if "mask" not in k
        }
        contents["meta"]["cfg"] += "\n" + boxes_only.pretty_text

    removed = {f"model.roi_head.mask_{part}": None for part in ("head", "roi_extractor")}
    boxes_only = configured(
        detector[1].with_name("small_mask.py"), {**removed, "model.type": "FasterRCNN"}
    )
    faster = edited(detector[1], folder / "faster.pth", without_masks)
    checkpoints = dict(faster=faster, mask=detector[1], classifier=classifier[1])
    for kind, checkpoint in checkpoints.items():
        mmortho("export", checkpoint, folder / f"{kind}.onnx")
    return {kind: (path, folder / f"{kind}.onnx") for kind, path in checkpoints.items()}


def assert_same(found, expected):
    assert len(found) == len(expected) > 2
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.keys() == theirs.keys()
        assert all(ours[key] == theirs[key] for key in ("category_name", "category_id"))
        assert ours["score"] == pytest.approx(theirs["score"], abs=1e-4)
        assert ours.get("bbox", 0) == pytest.approx(theirs.get("bbox", 0), abs=0.02)
        if "segmentation" in theirs:
            assert (
                rle.decode(ours["segmentation"]) != rle.decode(theirs["segmentation"])
            ).sum() <= 3


@pytest.mark.parametrize("kind", ["faster", "mask", "classifier"])
def test_every_input_and_both_runtimes_agree(kind, models, shapes):
    predictors = list(map(Predictor, models[kind]))
    for size in (211, 133), (65, 97):
        (image := photo(shapes, size)).save("a.png")
        expected = predictors[0]("a.png").results
        for predictor in predictors:
            for given in "a.png", np.asarray(image), image, [np.asfortranarray(image)]:
                assert_same(predictor(given).results, expected)


@pytest.mark.parametrize(
    "config", ["faster_rcnn_fcanet50_fpn_1x_coco", "fcanet50_in1k", "resnet20_cifar10"]
)
def test_the_plain_description_gives_the_pixels_of_the_hosts_pipeline(config):
    cfg = configured(config)
    prepare = Preparer(cfg)
    hosts = Compose([s for s in cfg.test_dataloader.dataset.pipeline if "Load" not in s.type])
    for size in (427, 640), (333, 101), (31, 31):
        bgr = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
        given = bgr[..., :: -1 if prepare.takes_rgb else 1].copy()
        assert prepare.plain and torch.equal(
            prepare(bgr)["inputs"], hosts(dict(img=given))["inputs"]
        )


def test_a_pillow_image_is_turned_upright_and_left_as_it_was(models, shapes):
    exif, predictor = Image.Exif(), Predictor(models["faster"][1])
    exif[ExifTags.Base.Orientation] = 6
    (upright := photo(shapes, (90, 70))).rotate(90, expand=True).save("a.png", exif=exif)
    turned = Image.open("a.png")
    assert_same(predictor(turned).results, predictor(upright).results)
    assert turned.size == (70, 90)


@pytest.mark.parametrize(
    "given",
    [np.zeros(shape, np.uint8) for shape in ((3, 9, 9), (9, 9), (9, 9, 4), (0, 9, 3), (2, 9, 9, 3))]
    + [np.zeros((9, 9, 3)), torch.zeros(9, 9, 3, dtype=torch.uint8), None, b"a.png"],
)
def test_a_wrong_array_gets_a_clear_error(given, models):
    with pytest.raises(UserError, match="RGB"):
        Predictor(models["classifier"][1])(given)


@pytest.mark.parametrize("runtime", [0, 1])
def test_threads_share_a_predictor(runtime, models, shapes):
    predictor = Predictor(models["mask"][runtime])
    images = [np.asarray(photo(shapes, (60 + 7 * n, 90), n % 5 + 1)) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(predictor, images))
        assert all(found.images for found in pool.map(predictor, images, ["drawn"] * 12))
    for found, image in zip(together, images, strict=True):
        assert_same(found.results, predictor(image).results)


def test_several_images_with_or_without_a_config(detector, shapes):
    images = shapes / "val2017/0001.png", shapes / "val2017/0003.png"
    for model in detector[1:], detector:
        mmortho("predict", *model, images[0], "--out", "found", images[1])
        assert {entry["image_id"] for entry in results_in("found")} == {1, 3}


def test_an_onnx_file_needs_neither_torch_nor_a_host_and_scores_as_its_checkpoint(models, shapes):
    checkpoint, model = models["mask"]
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "mmengine", "mmcv", "mmdet", "mmpretrain"]))
from mmortho.cli import main
main(["predict", {str(model)!r}, {str(shapes / "val2017")!r}])
main(["test", {str(model)!r}, "--data", {str(shapes)!r}, "--out", "onnx.json"])
"""
    printed = fresh_process("-c", code)
    assert len(list(Path("predictions").glob("*.jpg"))) == 5
    mmortho("test", checkpoint, "--data", shapes, "--work-dir", "w", "--out", "torch.json")
    for kind in "bbox", "segm":
        score = float(re.search(rf"^{kind} +(\S+)", printed, re.M)[1])
        assert 0 < score == pytest.approx(scores_of("w")[f"coco/{kind}_mAP"], abs=2e-3)
    assert len(json.loads(Path("onnx.json").read_text())) == len(
        json.loads(Path("torch.json").read_text())
    )


def test_files_that_are_not_ours_are_refused_with_the_step_to_take(models, shapes, detector):
    def with_metadata(meta):
        onnx.helper.set_model_props(model := onnx.load(models["faster"][1]), meta)
        onnx.save(model, "a.onnx")
        return refusal("predict", "a.onnx", shapes)

    assert "another tool" in with_metadata({"names": "{0: 'cat'}"})
    released = dict(classes='["cat"]', mean="[0, 0, 0]", std="[1, 1, 1]", image_size="null")
    assert re.search("0.1.0.*mmortho export", with_metadata(released))
    Path("a.onnx").write_bytes(models["faster"][1].read_bytes()[:999])
    assert "damaged" in refusal("predict", "a.onnx", shapes)
    mmortho("export", detector[1], "b.onnx", "--backbone")
    assert "backbone alone" in refusal("predict", "b.onnx", shapes)
    assert "takes no --tta" in refusal("test", models["faster"][1], "--data", shapes, "--tta")
    assert "Only predict and test" in refusal("explain", "b.onnx", shapes / "val2017/0001.png")


def test_a_video_gets_a_drawn_video_and_results_by_frame(models, shapes):
    model = models["faster"][1]
    mmortho("predict", model, film(shapes, 7), "--out", "found", "--score-thr", 0)
    given, drawn = cv2.VideoCapture("film.avi"), cv2.VideoCapture("found/film.mp4")
    assert [drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)] == [7, 12]
    predictor = Predictor(model)
    for number in range(7):
        frame = given.read()[1]
        expected = [dict(entry, frame=number) for entry in predictor(frame[..., ::-1]).results]
        assert_same([entry for entry in results_in("found") if entry["frame"] == number], expected)
        assert np.abs(drawn.read()[1].astype(int) - frame).mean() > 10
    assert "is an input" in refusal("predict", model, "found/film.mp4", "--out", "found")


def test_a_longer_video_takes_no_more_memory(models, shapes):
    predictor, peaks = Predictor(models["faster"][1]), []
    for frames in 10, 10, 80:
        path = film(shapes, frames)
        tracemalloc.start()
        assert predictor(path, "found", score_threshold=1).images == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_an_unreadable_video_and_one_that_was_cut_off(models, shapes, capsys):
    Path("a.mp4").write_text("<html>")
    assert "not a video" in refusal("predict", models["faster"][1], "a.mp4")
    contents = Path(film(shapes, 30)).read_bytes()
    Path("cut.avi").write_bytes(contents[: len(contents) // 2])
    mmortho("predict", models["faster"][1], "cut.avi")
    assert " of 30 frames" in capsys.readouterr().err


@pytest.mark.parametrize("kind,data", [("mask", "shapes"), ("classifier", "colours")])
def test_int8_prints_the_scores_of_both_files(kind, data, models, request, capsys, monkeypatch):
    # On five images one box moves AP by more than the limit, which the next test is about.
    monkeypatch.setattr(quantisation, "_MOST_LOST", 1)
    data = request.getfixturevalue(data)
    mmortho("export", models[kind][0], "a.onnx", "--int8", "--data", data)
    lines = [
        line
        for line in capsys.readouterr().out.splitlines()
        if line.startswith(("float32", "int8"))
    ]
    exact, kept = (np.array(re.findall(r"\d\.\d{4}", line), float) for line in lines)
    for printed, path in (exact, models[kind][1]), (kept, Path("a.onnx")):
        runtime = OnnxRuntime(path)
        report = score_runtime(runtime, scored_split(runtime, find_layout(data)))
        assert printed == pytest.approx(list(report.main.values()), abs=1e-4)
    assert exact.min() > 0 and kept == pytest.approx(exact, abs=0.1) and kept.min() > 0
    model = onnx.load("a.onnx")
    assert {node.domain for node in model.graph.node} == {""}
    assert (
        sum(
            t.data_type == onnx.TensorProto.INT8 and len(t.dims) == 4
            for t in model.graph.initializer
        )
        >= 5
    )
    assert Predictor("a.onnx")(np.zeros((50, 70, 3), np.uint8)).images == 1


@pytest.mark.parametrize(
    "scores,written", [([0.5, 0.48, 0.495], True), ([0.5] + [0.48] * 5, False)]
)
def test_int8_that_loses_keeps_more_in_float32_or_is_not_written(
    scores, written, models, shapes, monkeypatch
):
    counts, scores = [], iter(scores)

    def quantise(model, images, kept):
        graph = onnx.load_from_string(model)
        counts.append(len(quantisation._nodes_to_quantise(graph, quantisation._KEPT[kept])))
        return model

    monkeypatch.setattr(quantisation, "quantise", quantise)
    monkeypatch.setattr(quantisation, "score_runtime", lambda *_: Report({"AP": next(scores)}, ""))
    (mmortho if written else refusal)(
        "export", models["faster"][0], "a.onnx", "--int8", "--data", shapes
    )
    assert Path("a.onnx").exists() == written and len(counts) == (2 if written else 5)
    assert counts == sorted(set(counts), reverse=True) and counts[-1] > 0


def test_gates_that_stayed_neutral_leave_the_graph(detector):
    def neutral(contents):
        for key, value in contents["state_dict"].items():
            value *= 0 if re.search(r"layer[12].*attn.fc2", key) else 1

    mmortho("export", edited(detector[1], "a.pth", neutral), "a.onnx", "--backbone")
    assert sum(node.op_type == "Sigmoid" for node in onnx.load("a.onnx").graph.node) == 4


def test_a_generator_that_refills_its_buffer_and_an_image_given_twice(models, shapes):
    def camera(buffer):
        for colour in (255, 0, 0), (0, 0, 255):
            buffer[:] = colour
            yield buffer

    predictor = Predictor(models["classifier"][1])
    found = predictor(camera(np.empty((9, 9, 3), np.uint8))).results
    assert [entry["category_name"] for entry in found[::3]] == ["red", "blue"]
    assert predictor([Image.open(shapes / "val2017/0001.png")] * 8).images == 8
    Path("cut.png").write_bytes((shapes / "val2017/0001.png").read_bytes()[:999])
    with pytest.raises(UserError, match="damaged"):
        predictor(Image.open("cut.png"))


def test_images_of_classes_that_an_onnx_classifier_lacks_are_left_out_by_name(
    models, colours, capsys
):
    shutil.copytree(colours, "data")
    Path("data/val/red").rename("data/val/pink")
    mmortho("test", models["classifier"][1], "--data", "data")
    assert re.search(r"4 images .*without pink.*top1: 100", capsys.readouterr().out, re.S)

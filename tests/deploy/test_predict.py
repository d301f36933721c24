import json
import shutil

import pytest
import torch
from helpers import configured, refusal, saved, scores_of
from helpers import mmortho as command
from PIL import Image

import mmortho
from mmortho.catalog import shipped_configs
from mmortho.settings.embedded import embedded_config
from mmortho.weights import Checkpoint


def test_predictions_score_as_the_test_command_does(detector, shapes, tmp_path, capsys):
    command("predict", detector[1], shapes / "val2017", "--out", tmp_path / "p", "--batch-size", 3)
    assert len(list(tmp_path.glob("p/*.jpg"))) == 5
    entry = json.loads((tmp_path / "p/results.json").read_text())[0]
    assert {"image_id", "category_id", "category_name", "bbox", "score", "segmentation"} < set(
        entry
    )
    command("test", detector[1], "--data", shapes, "--work-dir", tmp_path / "t")
    capsys.readouterr()
    command(
        "evaluate",
        shapes / "annotations/instances_val2017.json",
        tmp_path / "p/results.json",
        "--json",
    )
    report = json.loads(capsys.readouterr().out)
    for key in ("bbox_mAP", "segm_mAP"):
        assert 0 < report[key] == pytest.approx(scores_of(tmp_path / "t")[f"coco/{key}"], abs=1e-4)


def test_an_unreadable_image_does_not_lose_the_rest(classifier, colours, tmp_path, capsys):
    folder = shutil.copytree(colours / "val", tmp_path / "in")
    (folder / "green/broken.jpg").write_text("no")
    for _ in range(2):  # The second run must not read the first one's pictures.
        command("predict", classifier[1], folder, "--out", folder / "out")
        assert "broken.jpg" in capsys.readouterr().err
        best = json.loads((folder / "out/results.json").read_text())[::3]
        assert len(best) == 6 and all(e["file_name"].startswith(e["category_name"]) for e in best)
    assert Image.open(folder / "out/red/0.png.jpg").width == 400
    assert "overwrite" in refusal("predict", classifier[1], folder, "--out", folder)
    assert "No image" in refusal(
        "predict", classifier[1], folder / "green/broken.jpg", "--out", tmp_path / "o"
    )


def test_one_call_in_python_with_a_detector_and_a_classifier_alive(
    classifier, detector, colours, shapes
):
    image = colours / "val/blue/0.png"
    predictors = [mmortho.Predictor(checkpoint) for _, checkpoint in (detector, classifier)]
    assert "bbox" in predictors[0](shapes / "val2017/0001.png").results[0]
    assert predictors[1](image) == mmortho.predict(classifier[1], [image])
    assert predictors[1](image).results[0]["category_name"] == "blue"


def test_a_cifar_config_sees_rgb_with_or_without_data(colours, tmp_path):
    options = ["--cfg-options", "train_dataloader.num_workers=0", "val_dataloader.num_workers=0"]
    command(
        "train",
        "wa_resnet20_cifar10",
        "--data",
        colours,
        *["--epochs", 1, "--image-size", 48, "--work-dir", tmp_path],
        *options,
    )
    own, named = (
        mmortho.predict(tmp_path / "epoch_1.pth", colours / "val/red/0.png", config=config)
        for config in (None, "wa_resnet20_cifar10")
    )
    assert own == named


def test_every_shipped_config_is_read_back_from_a_checkpoint():
    for name in shipped_configs():
        cfg = configured(name)
        found = embedded_config(Checkpoint(f"hf://{name}", {"meta": {"cfg": cfg.pretty_text}}))
        assert found.model.neck == cfg.model.neck
        assert found.test_dataloader.dataset.pipeline == cfg.test_dataloader.dataset.pipeline


@pytest.mark.parametrize(
    "old,new,named",
    [
        ("depth=18", "depth=open({marker!r}, 'w')", "no config that is plain data"),
        ("type='FPN'", "type='os.mkdir', path={marker!r}", "os.mkdir"),
        ("type='nms'", 'type="open({marker!r}, chr(119))"', "not trusted"),
        (
            "default_scope=",
            "open({marker!r}, 'w')\ncustom_imports=dict(imports=['absent'])\ndefault_scope=",
            None,
        ),
    ],
)
def test_a_checkpoints_config_runs_nothing(old, new, named, detector, shapes, tmp_path):
    contents = torch.load(detector[1], weights_only=True)
    assert old in contents["meta"]["cfg"]
    contents["meta"]["cfg"] = contents["meta"]["cfg"].replace(
        old, new.format(marker=str(tmp_path / "ran"))
    )
    arguments = [
        "predict",
        saved(tmp_path / "a.pth", contents),
        shapes / "val2017/0001.png",
        "--out",
        tmp_path / "o",
    ]
    if named:
        assert named in refusal(*arguments)
    else:
        command(*arguments)
    assert not (tmp_path / "ran").exists()

"""The docs' commands and programs run, and their links lead somewhere."""

import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ROOT,
    configured,
    film,
    fresh_process,
    mmortho,
    results_in,
    saved,
    small_config,
    weights_of,
)
from mmengine.registry import MODELS
from PIL import Image

from mmortho.catalog import CUSTOM_CONFIG
from mmortho.cli import COMMANDS, arguments, build_parser
from mmortho.weights import read_checkpoint

METHODS = sorted(ROOT.glob("configs/methods/*/README.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *METHODS]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    found = (re.search(r"(?:^|&& )(?:mmortho |python tools/)(.*)", line) for line in lines)
    return [shlex.split(re.sub(r"^(\w+)\.py", r"\1", m[1]), comments=True) for m in found if m]


def test_the_walk_through_the_api_and_the_hand_offs(shapes, colours, here, monkeypatch):
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("my_data").symlink_to(shapes)
    Path("my_classes").symlink_to(colours)
    shutil.copy(shapes / "val2017/0001.png", "photo.jpg")
    # Narrow models take the shipped ones' names, so they start from no download.
    narrowed = {
        name: small_config(here, kind).rename(f"{name}.py")
        for name, kind in ((CUSTOM_CONFIG, "faster"), ("orthonet_mod50_custom", "classifier"))
    }
    *hand_offs, config = blocks("docs/hand-offs.md", "python")
    Path("longer.py").write_text(re.sub("_base_ = .*", f"_base_ = '{CUSTOM_CONFIG}.py'", config))
    film(shapes, 3)
    for page in "your-data", "commands", "serving", "hand-offs":
        for words in commands(f"docs/{page}.md"):
            mmortho(*(narrowed.get(word, word) for word in words))
    for name in ("sheet.jpg", "found/results.json", "why/gates.png", "classifier/curves.png"):
        assert Path(name).stat().st_size
    assert Path("confusion_matrix.png").stat().st_size
    assert list(Path("longer").rglob("events.out.tfevents.*"))
    last = read_checkpoint(Path("longer/last_checkpoint").read_text()).meta
    assert last["epoch"] < 50 and last["epoch_length"] > 4

    programs = (
        blocks("docs/commands.md", "python") + blocks("docs/serving.md", "python") + hand_offs
    )
    assert len(programs) == 6
    for program in programs:
        exec(program, {})


@pytest.mark.parametrize("size", [(640, 427), (211, 333)])
def test_the_onnx_snippet_gives_the_boxes_of_predict(size, detector, shapes, here):
    Image.open(shapes / "val2017/0001.png").resize(size).save("photo.jpg", "PNG")
    weights = saved("bare.pth", weights_of(detector[1]))  # So only the config knows the size.
    options = ["--cfg-options", "test_dataloader.dataset.pipeline.1.scale=(131,99)"]
    options += [f"model.roi_head.{head}_head.num_classes=3" for head in ("bbox", "mask")]
    mmortho("export", detector[0], weights, "model.onnx", *options)
    mmortho("predict", detector[0], weights, "photo.jpg", "--out", "found", *options)
    exec(blocks("docs/serving.md", "python")[-1], names := {})
    expected = np.array([entry["bbox"] for entry in results_in("found")])
    expected[:, 2:] += expected[:, :2]
    assert len(expected) > 3 and names["boxes"] == pytest.approx(expected, abs=0.02)


@pytest.mark.skipif(not shutil.which("mim"), reason="needs openmim")
def test_mim(shapes, here):
    Path("my_data").symlink_to(shapes)
    small_config(here, "faster").rename(f"{CUSTOM_CONFIG}.py")
    train, test = (
        line.split() for line in re.findall("^    mim (.*)", text("docs/hand-offs.md"), re.M)
    )
    fresh_process(*train, "--epochs", 3, "--image-size", 64, program="mim")
    assert "coco/bbox_mAP" in fresh_process(*test, program="mim")


@pytest.mark.parametrize("number,host", list(enumerate(["mmdet", "mmseg", "mmpose", "mmdet"])))
def test_other_projects_in_a_fresh_process(number, host):
    if find_spec(host) is None:
        pytest.skip(f"needs {host}")
    program = blocks("docs/other-projects.md", "python")[number]
    assert f"from {host}" in program
    output = fresh_process("-c", program.replace("print(", "print('result', "))
    assert 0 < float(re.search(r"^result (.*)", output, re.M)[1]) < 1000


def test_a_users_config_inherits_ours(tmp_path):
    (tmp_path / "my_config.py").write_text(blocks("docs/other-projects.md", "python")[-1])
    backbone = configured(tmp_path / "my_config.py").model.backbone
    assert (backbone.variant, backbone.frozen_stages) == ("mod", 2)


@pytest.mark.parametrize("page", METHODS, ids=lambda page: page.parent.name)
def test_each_methods_backbone(page):
    exec(blocks(page, "python")[0], names := {})
    assert MODELS.build(names["backbone"]).num_stages >= 3


def test_every_row_of_the_papers_tables_builds_its_backbone():
    rows = re.findall(
        r"^\|.*`(\w+_(?:in1k|coco|places365|birds|cifar\d+)\b.*?)` \|$",
        text("docs/papers.md"),
        re.M,
    )
    assert len(rows) > 50
    for row in rows:
        args = build_parser().parse_args(["train", *shlex.split(row)])
        backbone = configured(args.config, arguments.overrides(args)).model.backbone
        if args.cfg_options:  # The plain configs have a test of their own.
            assert MODELS.build(backbone).num_stages >= 3


def test_every_command_parses_and_is_documented():
    shown = [words for page in PAGES for words in commands(page)]
    assert len(shown) > 15
    for words in shown:
        build_parser().parse_args(words)
    assert re.findall(r"^\| `([a-z][a-z-]+)[ `]", text("docs/commands.md"), re.M) == list(COMMANDS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]

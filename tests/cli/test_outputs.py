"""No command replaces a file that mmortho did not write for that purpose."""

import argparse
import errno
import os
import shutil
from pathlib import Path

import pytest
from helpers import BRIEF, contents_of, mmortho, refusal, small_config, write_image

from mmortho.cli import build_parser

pytestmark = pytest.mark.usefixtures("here")

# Every argument that takes free text is either here, or in OUTPUTS with the ways to misaim it.
NEVER_WRITTEN = {
    *("config", "checkpoint", "data", "images", "image", "annotations", "results", "script"),
    *("pretrained", "load_from", "resume"),
    *("cfg_options", "attention", "device", "cases", "name", "arguments"),
}
TEST = "test model.pth --data data --work-dir w"
# The command; its target; and which input lies, or is linked, under the name that it would write.
OUTPUTS = {
    ("demo", "work_dir"): [("demo --work-dir {}", "out", "out/shapes/val2017/0001.png")],
    ("train", "work_dir"): [
        ("train small_faster.py --data data --work-dir {}", "out", "out/last_checkpoint"),
        ("train small_faster.py --data data --work-dir {}", "out", "out/epoch_1.pth"),
    ],
    ("compare", "work_dir"): [
        (
            "compare small_faster.py --data data --attention se --work-dir {}",
            "out",
            "out/compare.md",
        ),
    ],
    ("test", "work_dir"): [("test model.pth --data data --work-dir {}", "model.pth", None)],
    ("test", "out"): [
        (f"{TEST} --out {{}}", "data/annotations/instances_val2017.json", None),
        (f"{TEST} --out {{}}", "out.pkl", "out.pkl"),
    ],
    ("test", "show_dir"): [(f"{TEST} --show-dir {{}}", "out", "out/0001.png.jpg")],
    ("check-data", "sheet"): [("check-data data --sheet {}", "data/val2017/0001.png", None)],
    ("predict", "out"): [
        ("predict model.pth data/val2017 --out {}", "data/val2017", None),
        ("predict model.pth data/val2017 --out {}", "out", "out/results.json"),
        ("predict model.pth data/val2017 --out {}", "out", "out/0001.png.jpg"),
    ],
    ("explain", "out"): [
        ("explain model.pth data/val2017/0001.png --out {}", "out", "out/gates.png"),
    ],
    ("export", "out"): [
        ("export model.pth {}", "out.onnx", "out.onnx"),
        ("export model.pth {}", "out.safetensors", "out.safetensors"),
    ],
    ("convert", "out"): [
        ("convert model.pth {}", "model.pth", None),
        ("convert model.pth {}", "resumable.pth", None),
    ],
}


def text_arguments():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        for action in parser._actions:
            takes_text = action.nargs != 0 and action.type in (None, str, Path)
            if takes_text and not action.choices:
                yield command, action.dest


def test_every_output_option_is_walked():
    assert {pair for pair in text_arguments() if pair[1] not in NEVER_WRITTEN} == set(OUTPUTS)


@pytest.fixture
def inputs(here, shapes, detector):
    shutil.copytree(shapes, "data", ignore=shutil.ignore_patterns(".*"))  # As the user's own
    shutil.copy(detector[1], "model.pth")
    shutil.copy(detector[1].with_name("epoch_25.pth"), "resumable.pth")
    small_config(here, "faster")


@pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["direct", "soft", "hard"])
@pytest.mark.parametrize("line,target,occupied", [way for ways in OUTPUTS.values() for way in ways])
def test_an_output_aimed_at_an_input_is_refused(line, target, occupied, link, here, inputs):
    if occupied:
        Path(occupied).parent.mkdir(parents=True, exist_ok=True)
        (link or shutil.copy)(here / "data/val2017/0001.png", occupied)
    elif link:
        link = os.symlink if Path(target).is_dir() else link
        link(here / target, target := f"link{Path(target).suffix}")
    before = contents_of(here)
    refusal(*line.format(target).split(), *BRIEF * line.startswith("train"))
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    "line",
    [
        f"{TEST} --out r.json --show-dir shown",
        "predict model.pth data/val2017 --out found",
        "predict model.pth data --out data/found",
        "check-data data --sheet sheet.jpg",
        "convert model.pth new.pth",
    ],
)
def test_the_same_command_runs_again(line, here, inputs):
    counts = []
    for _ in range(2):
        mmortho(*line.split())
        counts.append(len([path for path in contents_of(here) if here / "w" not in path.parents]))
    assert counts[0] == counts[1]


def test_an_output_that_the_user_has_changed_is_theirs(inputs):
    mmortho("check-data", "data", "--sheet", "sheet.jpg")
    write_image("sheet.jpg")
    assert "would be lost" in refusal("check-data", "data", "--sheet", "sheet.jpg")


def test_pictures_beside_the_datas_images_replace_none(here, inputs):
    Path("data/val2017/0001.png").rename("data/val2017/0001.jpg")
    truth = Path("data/annotations/instances_val2017.json")
    truth.write_text(truth.read_text().replace("0001.png", "0001.jpg"))
    before = contents_of("data")
    assert "is an input" in refusal(*TEST.split(), "--show-dir", "data/val2017")
    assert contents_of("data") == before


def test_originals_of_the_same_names_in_a_subfolder_are_kept(classifier):
    write_image("p/a.jpg")
    write_image("p/day2/a.jpg", (30, 30))
    before = contents_of("p")
    refusal("predict", classifier[1], "p", "--out", "p/day2")
    assert contents_of("p") == before


def test_a_users_files_in_the_work_folder_keep_their_names(here, inputs):
    write_image("run/curves.png")
    Path("run/small_faster.py").write_text("# My notes")
    before = contents_of("run")
    mmortho("train", "small_faster.py", "--data", "data", "--work-dir", "run", *BRIEF)
    assert before.items() < contents_of("run").items()
    assert Path("run/curves.2.png").exists() and Path("run/small_faster.2.py").exists()


def test_names_that_differ_only_by_a_suffix_get_a_picture_each(classifier):
    write_image("p/a.png")
    write_image("p/a.png.jpg")
    mmortho("predict", classifier[1], "p", "--out", "found")
    assert len(list(Path("found").glob("*.jpg"))) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs a limit on the size of files")
@pytest.mark.parametrize("name", ["new.pth", "new.safetensors"])
def test_a_full_disk_gets_one_message_and_leaves_no_file(name, classifier, here):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, usual[1]))
    try:
        message = refusal("convert", classifier[1], name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert os.strerror(errno.EFBIG) in message and name in message
    assert not contents_of(here)

"""The docs' commands and programs run, and their links lead somewhere."""

import re
import shlex
import shutil
from importlib.util import find_spec

import pytest
from helpers import ROOT, configured, fresh_process, mmortho, small_config
from mmengine.registry import MODELS

from mmortho.catalog import HEADLINE_CONFIG
from mmortho.cli import COMMANDS, arguments, build_parser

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


def test_the_walk_through_and_the_api(shapes, colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_data").symlink_to(shapes)
    (tmp_path / "my_classes").symlink_to(colours)
    shutil.copy(shapes / "val2017/0001.png", "photo.jpg")
    # Narrow models stand in for the shipped ones, so they start from no download.
    narrowed = {
        HEADLINE_CONFIG: small_config(tmp_path, "faster"),
        "orthonet_mod50_in1k": small_config(tmp_path, "classifier"),
    }
    for words in commands("docs/your-data.md") + commands("docs/commands.md"):
        mmortho(*(narrowed.get(word, word) for word in words if word != "--pretrained"))
    for name in ("sheet.jpg", "found/results.json", "why/gates.png", "classifier/curves.png"):
        assert (tmp_path / name).stat().st_size
    programs = blocks("docs/commands.md", "python")
    assert len(programs) == 4
    for program in programs:
        exec(program, {})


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

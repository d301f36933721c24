"""A checkpoint's config builds a model and its test pipeline, and touches nothing that it names."""

import sys
from pathlib import Path

import pytest
from helpers import edited, mmortho
from mmengine import Config

BAIT = "bait"  # A file, a module and a folder's name, and a single word like any harmless setting
SEEN = []
# What goes where in the config; each is a setting that the hosts would act on.
CHANGES = {
    "weights": ("model.init_cfg", dict(type="Pretrained", checkpoint=BAIT)),
    "download": (
        "model.neck.init_cfg",
        dict(type="Pretrained", checkpoint="http://bait.invalid/a"),
    ),
    "old-weights": ("model.backbone.pretrained", BAIT),
    "teacher": (
        "model",
        dict(type="KnowledgeDistillationSingleStageDetector", teacher_config=BAIT),
    ),
    "timm": ("model.backbone", dict(type="mmpretrain.TIMMBackbone", model_name=BAIT)),
    "text-encoder": ("model.neck", dict(type="BertModel", name=BAIT)),
    "import": ("model.neck", dict(type=f"{BAIT}.Neck")),
    "scope": ("model.neck._scope_", BAIT),
    "default-scope": ("default_scope", BAIT),
    "imports": ("custom_imports", dict(imports=[BAIT])),
    "attention": ("model.backbone", dict(type="mmortho.AttentionResNet", attention=f"{BAIT}.A")),
    "norm": ("model.backbone.norm_cfg", dict(type=f"{BAIT}.Norm")),
    "nms": ("model.test_cfg.rcnn.nms.type", f"open('{BAIT}')"),
    "op": ("model.roi_head.bbox_roi_extractor.roi_layer.type", "get_compiler_version"),
    "a-hook-as-a-part": ("model.neck", dict(type="CheckpointHook", out_dir=BAIT)),
    "a-data-set-as-a-part": ("model.neck", dict(type="CocoDataset", ann_file=BAIT)),
    "hooks": ("custom_hooks", [dict(type="ProfilerHook", json_trace_path=BAIT)]),
    "work-folder": ("work_dir", BAIT),
    "load-from": ("load_from", BAIT),
    "visualiser": ("visualizer.vis_backends", [dict(type="LocalVisBackend", save_dir=BAIT)]),
    "results": ("test_evaluator.outfile_prefix", BAIT),
    "truth": ("test_evaluator.ann_file", BAIT),
    "data": ("test_dataloader.dataset.ann_file", BAIT),
    "classes-file": ("test_dataloader.dataset.metainfo.classes", BAIT),
    "collate": ("test_dataloader.collate_fn", dict(type=f"{BAIT}.collate")),
    "backend": (
        "test_dataloader.dataset.pipeline.0.backend_args",
        dict(backend="lmdb", db_path=BAIT),
    ),
    "step": ("test_dataloader.dataset.pipeline.1", dict(type=f"{BAIT}.Step")),
    "nested-step": (
        "test_dataloader.dataset.pipeline.1",
        dict(type="RandomApply", prob=1, transforms=[dict(type="LoadProposals")]),
    ),
}


def watch(event, arguments):
    watched = event in ("open", "import", "urllib.Request", "socket.getaddrinfo", "os.mkdir")
    if (
        SEEN
        and watched
        and any(BAIT in Path(str(word)).name or "//bait" in str(word) for word in arguments[:1])
    ):
        SEEN.append((event, arguments[0]))
        raise PermissionError(arguments[0])  # So nothing leaves this machine, whatever happens.


sys.addaudithook(watch)


@pytest.fixture
def touched(here, monkeypatch):
    """What was opened, made, imported or fetched under the bait's name."""
    Path(BAIT).write_text("{}")
    Path(f"{BAIT}.py").write_text("")
    monkeypatch.syspath_prepend(here)
    SEEN.append("watching")
    yield lambda: SEEN[1:]
    SEEN.clear()


def changed(checkpoint, key, value):
    def change(contents):
        from mmortho.settings.overrides import _assign

        cfg = Config.fromstring(contents["meta"]["cfg"], ".py").to_dict()
        cfg = _assign(cfg, key.split("."), value, key)
        contents["meta"]["cfg"] = "\n".join(f"{name} = {item!r}" for name, item in cfg.items())

    Path("shared").mkdir()
    return edited(checkpoint, "shared/model.pth", change)


@pytest.mark.parametrize("name", CHANGES)
def test_nothing_that_it_names_is_touched(name, detector, shapes, touched):
    path = changed(detector[1], *CHANGES[name])
    for command in ["predict", path, shapes / "val2017/0001.png"], ["test", path]:
        for data in [], ["--data", shapes] * (command[0] == "test"):
            try:
                mmortho(*command, *data)
            except SystemExit as stop:
                assert "Name its config" in stop.code or "Pass --data" in stop.code
    assert touched() == []


def test_the_watch_sees_what_a_named_config_opens(detector, shapes, touched):
    with pytest.raises(SystemExit):
        mmortho("test", detector[1], "--cfg-options", f"test_evaluator.ann_file={BAIT}")
    assert touched()

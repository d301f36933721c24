from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import mmdet
import pytest
from helpers import fresh_process, mmortho, scores_of, small_config
from mmengine import Config
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import _load_checkpoint, save_checkpoint

from mmortho.hosts import multimodal, stack


def test_importing_us_loads_nothing_heavy():
    code = "import sys, mmortho.cli; mmortho.cli.build_parser(); print(*sys.modules)"
    assert not {"torch", "numpy", "mmengine", "mmcv"} & set(fresh_process("-c", code).split())


def test_without_the_mm_packages_layers_work_and_commands_print_the_install_line():
    code = f"""
import sys
sys.modules.update(dict.fromkeys({list(stack.WORKING_SET)}))
import torch, mmortho.cli, mmortho.layers
print(mmortho.layers.OrthoAttention(4)(torch.rand(1, 4, 2, 2)).shape)
mmortho.cli.main(["train", "faster_rcnn_orthonet_mod50_fpn_1x_coco"])
"""
    output = fresh_process("-c", code, status=1)
    assert "[1, 4, 2, 2]" in output and "Traceback" not in output
    assert f"pip install {' '.join(stack.WORKING_SET.values())}" in output


def test_only_the_mm_extra_requires_mm_packages():
    requirements = [line for line in metadata.requires("mmortho") if line.startswith("mm")]
    assert all("extra" in line for line in requirements)
    pins = [line.split(";")[0].replace(" ", "") for line in requirements if '"mm"' in line]
    assert pins == list(stack.WORKING_SET.values())


def test_spawned_workers_get_the_stand_in_before_they_import_mmdet():
    code = """
import multiprocessing, mmdet, mmortho  # In this order, and the worker never names mmortho.
from mmdet.datasets import CocoDataset
from mmengine.registry import DefaultScope
assert DefaultScope.get_current_instance() is None
worker = multiprocessing.get_context("spawn").Process(target=print, args=[CocoDataset])
worker.start()
worker.join()
"""
    assert "mmdet.datasets.coco.CocoDataset" in fresh_process("-c", code)


def test_configs_can_inherit_from_mmdet(tmp_path):
    (tmp_path / "mine.py").write_text("_base_ = 'mmdet::retinanet/retinanet_r50_fpn_1x_coco.py'")
    assert Config.fromfile(tmp_path / "mine.py").model.type == "RetinaNet"


def test_mmengine_reads_its_own_checkpoints(tmp_path):
    save_checkpoint({"history": HistoryBuffer([1.0, 3.0], [1, 1])}, str(tmp_path / "a.pth"))
    assert _load_checkpoint(str(tmp_path / "a.pth"))["history"].mean() == 2


@pytest.mark.parametrize(
    "version,has_names,loads",
    [("5.0.1", False, False), ("4.57.0", False, False), ("4.30.0", True, True)],
)
def test_multimodal_models_are_skipped_only_if_they_cannot_load(
    monkeypatch, version, has_names, loads
):
    names = SimpleNamespace(**{"apply_chunking_to_forward": print} if has_names else {})
    monkeypatch.setattr(multimodal, "version", lambda _: version)
    monkeypatch.setattr(multimodal, "import_module", lambda _: names)
    dependency = SimpleNamespace(WITH_MULTIMODAL=True)
    multimodal.skip_broken_multimodal_models(dependency)
    assert dependency.WITH_MULTIMODAL is loads


def test_mmdets_own_tools_train_and_test_our_config(tmp_path, shapes, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/coco").symlink_to(shapes)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.setattr("sys.path", list(__import__("sys").path))
    config, tools = small_config(tmp_path, "faster"), Path(mmdet.__file__).parent / ".mim/tools"
    small = [
        f"{s}_dataloader.dataset.pipeline.{i}.scale=64"
        for s, i in (("train", 2), ("val", 1), ("test", 1))
    ]
    options = ["--work-dir", "run", "--cfg-options", "train_cfg.max_epochs=1", *small]
    mmortho("run", tools / "train.py", config, *options)
    fresh_process("-m", "mmortho", "run", tools / "test.py", config, "run/epoch_1.pth", *options)
    assert "coco/bbox_mAP" in scores_of("run")


def test_mmdets_inference_calls(detector, shapes):
    from mmdet.apis import DetInferencer, inference_detector, init_detector

    _, checkpoint = detector
    config, image = str(checkpoint.parent / "small_mask.py"), str(shapes / "val2017/0001.png")
    model = init_detector(config, str(checkpoint), device="cpu", palette="random")
    assert model.dataset_meta["classes"] == ("circle", "square", "triangle")
    scores = inference_detector(model, image).pred_instances.scores.tolist()
    inferencer = DetInferencer(weights=str(checkpoint), device="cpu", show_progress=False)
    assert scores and inferencer(image)["predictions"][0]["scores"] == pytest.approx(
        scores, abs=1e-4
    )


def test_doctor(capsys, monkeypatch):
    mmortho("doctor")
    assert "All is well" in capsys.readouterr().out
    monkeypatch.setattr(metadata, "packages_distributions", lambda: {"mmcv": ["torch", "numpy"]})
    with pytest.raises(SystemExit):
        mmortho("doctor")
    assert "overwrite each other's files" in capsys.readouterr().out


def test_a_missing_libgl_gets_one_line():
    error = ImportError("libGL.so.1: cannot open shared object file", name="cv2")
    assert "apt-get install libgl1" in str(stack.explain_import_error(error))

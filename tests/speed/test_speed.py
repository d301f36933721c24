import copy
import pickle
import statistics
import warnings

import pytest
import torch
from helpers import (
    assert_all_close,
    configured,
    outputs_and_gradients,
    randomise_norms,
    relative_error,
    small_config,
)
from mmengine.structures import InstanceData
from torch import nn

import mmortho
from mmortho.backbones import OrthoNet
from mmortho.benchmark.models import detection_batch
from mmortho.deploy.trained import Trained
from mmortho.settings import build_model
from mmortho.speed import accelerate, best_half_precision, inference
from mmortho.speed.sparse_rpn import SparseRPN, dense_rpn

needs_bfloat16 = pytest.mark.skipif(
    best_half_precision("cpu") == "fp32", reason="no native bfloat16"
)


@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_the_sparse_rpn_has_the_dense_gradients(share):
    layers = nn.ModuleList([nn.Conv2d(6, 8, 3, padding=1), nn.Conv2d(8, 3, 1), nn.Conv2d(8, 12, 1)])
    parameters, x = list(layers.parameters()), torch.randn(2, 6, 5, 7)
    sampled = torch.rand(2, 1, 5, 7) < share
    ours, expected = (
        outputs_and_gradients(lambda x, f=f: torch.cat(f(x), 1) * sampled, x, parameters=parameters)
        for f in (lambda x: SparseRPN.apply(layers, x, *parameters), lambda x: dense_rpn(layers, x))
    )
    assert_all_close(ours, expected, 1e-5)


@pytest.mark.parametrize("with_cp", [False, True])
def test_an_accelerated_detector_has_the_stock_losses_and_gradients(with_cp, tmp_path):
    frozen = {"model.backbone.norm_eval": True, "model.backbone.frozen_stages": 1}
    stock = build_model(configured(small_config(tmp_path, "faster"), frozen))
    stock.init_weights()
    fast = accelerate(copy.deepcopy(randomise_norms(stock)))
    fast.backbone.with_cp = with_cp
    assert fast.state_dict().keys() == stock.state_dict().keys()
    assert type(fast.rpn_head).__name__ == "SparseRPNHead"
    assert "forward" in vars(fast.neck.fpn_convs[0].conv)
    stock.backbone.fused = False

    def losses_and_gradients(model, batch):
        data = model.train().data_preprocessor(detection_batch(batch, 2, shrink=8), True)
        loss, parts = model.parse_losses(model(**data, mode="loss"))
        trainable = [p for p in model.parameters() if p.requires_grad]
        return [*parts.values(), *torch.autograd.grad(loss, trainable)]

    worst = [
        max(map(relative_error, losses_and_gradients(fast, n), losses_and_gradients(stock, n)))
        for n in range(5)
    ]
    # Now and then rounding flips a ReLU at zero in one batch; a fault would show in all.
    assert statistics.median(worst) < 1e-4


def test_a_detector_with_other_mmcv_ops_keeps_its_layout(tmp_path):
    options = {"model.roi_head.bbox_roi_extractor.roi_layer.pool_mode": "max"}
    model = accelerate(build_model(configured(small_config(tmp_path, "faster"), options)))
    assert model.extract_feat(torch.randn(1, 3, 64, 64))[0].is_contiguous()


@pytest.mark.parametrize(
    "precision,tolerance", [("fp32", 2e-5), pytest.param("bf16", 0.05, marks=needs_bfloat16)]
)
def test_an_optimised_backbone_at_changing_sizes(precision, tolerance):
    model = randomise_norms(OrthoNet(50, "mod")).train()
    before = copy.deepcopy(model.state_dict())
    fast = mmortho.optimize(model, precision)
    model.fused = False
    assert model.training and all(p.requires_grad and p.is_contiguous() for p in model.parameters())
    assert not any(hasattr(module, "prepared") for module in model.modules())
    assert_all_close(model.state_dict().values(), before.values(), 0)
    for shape in (1, 3, 231, 250), (3, 3, 33, 64), (1, 3, 224, 256):
        x = torch.randn(shape)
        with torch.no_grad():
            assert_all_close(fast(x), model.eval()(x), tolerance)
    # What is kept does not grow with the number of sizes.
    assert 1 <= max(len(m.prepared) for m in fast.modules() if isinstance(m, nn.Conv2d)) <= 2


def test_an_optimised_model_can_be_copied_and_reloaded_but_not_trained():
    first, second = (randomise_norms(OrthoNet(18, base_channels=8)).eval() for _ in range(2))
    fast, x = mmortho.optimize(first), torch.randn(1, 3, 40, 40)
    assert_all_close(fast(x), copy.deepcopy(fast)(x), 0)
    assert_all_close(fast(x), pickle.loads(pickle.dumps(fast))(x), 0)
    fast.load_state_dict(second.state_dict())
    assert_all_close(fast(x), second(x), 1e-5)
    with pytest.raises(RuntimeError, match="for inference"):
        fast.train()
    with pytest.raises(ValueError, match="int8"):
        mmortho.optimize(first, "int8")


@pytest.mark.parametrize(
    "precision,tolerance", [("fp32", 1e-4), pytest.param("bf16", 0.03, marks=needs_bfloat16)]
)
def test_an_optimised_detector_and_classifier(precision, tolerance, detector, classifier):
    model = Trained.load(detector[1]).model

    @torch.no_grad()
    def detect(model):
        batch = detection_batch(0, 1, shrink=8)
        if precision != "fp32":  # Among overlapping boxes, a near tie would decide what NMS keeps.
            apart = torch.tensor([[0.0, 0, 30, 40], [40, 5, 80, 45], [90, 50, 125, 90]])
            batch["data_samples"][0].proposals = InstanceData(bboxes=apart)
        return model.test_step(batch)[0].pred_instances

    model.roi_head.test_cfg.score_thr = 0
    ours, expected = detect(mmortho.optimize(model, precision)), detect(model)
    assert ours.bboxes.dtype == ours.scores.dtype == torch.float32
    assert relative_error(ours.scores[:5], expected.scores[:5]) < tolerance
    assert torch.cdist(expected.bboxes[:5], ours.bboxes, p=1).amin(1).max() < 100 * tolerance
    model, x = Trained.load(classifier[1]).model, torch.randn(2, 3, 64, 64)
    logits = mmortho.optimize(model, precision)(x)
    assert logits.dtype == torch.float32 and relative_error(logits, model(x)) < 2 * tolerance


def test_without_a_compiler_or_native_bfloat16_it_says_so_and_still_works(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(inference, "best_half_precision", lambda _: "fp32")
    model, x = OrthoNet(18, base_channels=8).eval(), torch.randn(1, 3, 40, 40)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        fast = mmortho.optimize(model, "bf16", compile=True)
    assert "no native bf16" in str(said[0].message) and "C++ compiler" in str(said[1].message)
    assert_all_close(fast(x), model(x), 1e-5)


@needs_bfloat16
def test_a_half_precision_detector_takes_the_hosts_other_calls(tmp_path):
    wide = {"model.roi_head.bbox_head.fc_out_channels": 1400, "model.test_cfg.rcnn.score_thr": 0}
    model = build_model(configured(small_config(tmp_path, "faster"), wide))
    fast = mmortho.optimize(model, "bf16")
    data = fast.data_preprocessor(detection_batch(0, 1, shrink=8))
    assert len(fast.predict(data["inputs"], data["data_samples"])[0].pred_instances)

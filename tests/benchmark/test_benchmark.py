import json

import pytest
import torch
from helpers import assert_all_close, mmortho, randomise_norms

from mmortho.benchmark import baseline, evaluation, exports, models, parts
from mmortho.benchmark.plan import CASES, MODELS, Contender, Job
from mmortho.catalog import HEADLINE_CONFIG


def job(code, model="orthonet_mod50"):
    return Job(Contender(code), model, "cpu", "fp32", shrink=8)


@pytest.mark.parametrize("model", MODELS)
def test_the_baseline_computes_the_same_network(model):
    stock, ours = (
        models.build(job(code, model), HEADLINE_CONFIG)[0].eval() for code in ("stock", "ours")
    )
    weights = {}
    for key, value in randomise_norms(stock).state_dict().items():
        for norm in ("bn2", "bn3"):
            key = key.replace(f"{norm}.0.", f"{norm}.").replace(f"{norm}.1.", "attn.")
        weights[key] = value
    ours.load_state_dict(weights, strict=model != "waresnet50")
    x = torch.randn(1, 3, 96, 160)
    with torch.no_grad():
        assert_all_close(ours.extract_feat(x), stock.extract_feat(x), 1e-4)


def test_both_sides_do_the_same_work():
    stock, ours = (evaluation.evaluation(job(code))(0) for code in ("stock", "ours"))
    assert stock == ours and stock[0] > 0.05
    losses = [models.detector_step(job(code, "waresnet50"))(0) for code in ("stock", "ours")]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    bank = baseline.gram_schmidt_filters(6, 3).flatten(1)
    assert_all_close([bank @ bank.T], [torch.eye(6)], 1e-4)


def test_every_case_names_its_work():
    modules = {"models": models, "parts": parts, "evaluation": evaluation, "exports": exports}
    for case in CASES.values():
        module, function = case.work.split(".")
        assert callable(getattr(modules[module], function))


def test_the_command(capsys):
    mmortho("benchmark", "gate", "--shrink", 8, "--rounds", 2, "--json", "--device", "cpu")
    report = json.loads(capsys.readouterr().out)
    stock, ours, _ = report["cases"]["gate"]
    assert stock["ratio"] == 1 and ours["median_ms"] > 0 and "threads" in report["hardware"]


def test_the_tuned_stock_detector_runs_in_bfloat16(monkeypatch):
    types = []
    monkeypatch.setattr(torch.nn.ReLU, "forward", lambda _, x: types.append(x.dtype) or x.relu())
    tuned = Contender("stock", half=True, channels_last=True, custom=True)
    models.detector_prediction(Job(tuned, "orthonet_mod50", "cpu", "bf16", shrink=16))(0)
    assert set(types) == {torch.bfloat16}

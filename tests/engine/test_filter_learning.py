import pytest
import torch
from helpers import assert_same_weights, mmortho, refusal, small_config, weights_of


def train(tmp_path, data, schedule, *options, learn=True):
    config = small_config(tmp_path, "classifier")
    hook = f"custom_hooks = [dict(type='mmortho.FilterLearningHook', schedule={schedule!r})]"
    config.write_text(config.read_text() + hook)
    settings = [
        f"model.backbone.learn_filters={learn}",
        "default_hooks.checkpoint.max_keep_ckpts=-1",
    ]
    settings += ["train_cfg.val_interval=99", "optim_wrapper.optimizer.weight_decay=0.1"]
    run = ["--data", data, "--image-size", 32, "--epochs", 10, "--seed", 0, *options]
    return ["train", config, *run, "--cfg-options", *settings]


# Ten steps stand for the paper's epochs 1, 11, ..., 91.
@pytest.mark.parametrize("schedule,moving", [("finetuned-20", [9, 10]), ("finetuned-30", [2, 3])])
def test_filters_move_only_in_their_epochs_and_resume(schedule, moving, tmp_path, colours):
    mmortho(*train(tmp_path, colours, schedule, "--work-dir", tmp_path / "a"))
    banks = {
        n: weights_of(tmp_path / f"a/epoch_{n}.pth")["backbone.layer2.0.attn.filters"]
        for n in range(1, 11)
    }
    assert [n for n in range(2, 11) if not torch.equal(banks[n], banks[n - 1])] == moving
    mmortho(
        *train(
            tmp_path,
            colours,
            schedule,
            "--work-dir",
            tmp_path / "b",
            "--resume",
            tmp_path / "a/epoch_2.pth",
        )
    )
    assert_same_weights(tmp_path / "a/epoch_10.pth", tmp_path / "b/epoch_10.pth")


def test_each_schedule_learns_for_as_many_epochs_as_its_name_says():
    from mmortho.engine.filter_learning import _SCHEDULES

    counts = {name: sum(map(learns, range(1, 101))) for name, learns in _SCHEDULES.items()}
    # The paper counts the four fifth epochs among the last twenty twice.
    assert counts == {"finetuned-20": 20, "finetuned-30": 30, "finetuned-40": 36}


def test_the_hook_needs_learnable_filters(tmp_path, colours):
    command = train(tmp_path, colours, "finetuned-40", "--work-dir", tmp_path / "a", learn=False)
    assert "learn_filters=True" in refusal(*command)

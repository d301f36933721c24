"""Learning the squeeze filters in chosen epochs (OrthoNets, Table VI)."""

from functools import wraps
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..errors import UserError
from ..layers import ChannelGate

# Whether the filters learn, by the paper's epoch from 1 to 100.
_SCHEDULES = {
    "finetuned-20": lambda epoch: epoch > 80,
    "finetuned-30": lambda epoch: epoch <= 30,
    "finetuned-40": lambda epoch: epoch > 80 or epoch % 5 == 0,
}


@HOOKS.register_module()
class FilterLearningHook(Hook):
    """Lets the filters of a backbone with ``learn_filters=True`` move only in some epochs.

    In the other epochs their gradient is dropped before the step. The optimiser then skips them, so
    neither weight decay nor momentum moves them, while DDP still sees every gradient it expects.
    A run of another length follows the schedule in proportion.
    """

    def __init__(self, schedule: str) -> None:
        if schedule not in _SCHEDULES:
            raise UserError(f"schedule must be one of {tuple(_SCHEDULES)}, got {schedule!r}.")
        self.schedule = schedule

    def before_train(self, runner: Runner) -> None:
        gates = [module for module in runner.model.modules() if isinstance(module, ChannelGate)]
        filters = [gate.filters for gate in gates if gate.filters.requires_grad]
        if not filters:
            raise UserError("FilterLearningHook needs model.backbone.learn_filters=True.")

        # Not a step hook: torch 2.1 silently drops those once anything has touched its compiler.
        @wraps(step := runner.optim_wrapper.step)
        def step_holding_filters(**options: Any) -> None:
            if not _SCHEDULES[self.schedule](runner.iter * 100 // runner.max_iters + 1):
                for bank in filters:
                    bank.grad = None
            step(**options)

        runner.optim_wrapper.step = step_holding_filters

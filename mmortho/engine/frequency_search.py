"""Handing over what FcaNet's frequency search found."""

import json
from pathlib import Path

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..backbones import FcaNetSearch
from ..errors import UserError
from .work_folder import claim_a_name


def _search(runner: Runner) -> FcaNetSearch | None:
    """None if --attention has put another backbone in its place."""
    backbone = getattr(runner.model, "module", runner.model).backbone
    return backbone if isinstance(backbone, FcaNetSearch) else None


@HOOKS.register_module()
class FrequencyReportHook(Hook):
    """Logs the frequencies of an ``FcaNetSearch`` after training, and writes them to a file."""

    def before_train(self, runner: Runner) -> None:
        if (backbone := _search(runner)) and not backbone.choice.logits.requires_grad:
            raise UserError("A frozen backbone cannot search for frequencies. Lower frozen_stages.")

    def after_train(self, runner: Runner) -> None:
        if runner.rank or not (backbone := _search(runner)):
            return
        found = json.dumps(backbone.frequencies, separators=(",", ":"))
        (output := claim_a_name(Path(runner.work_dir, "frequencies.json"))).write(found)
        runner.logger.info(
            f"The frequencies found are in {output.path}. To train an FcaNet with them, add "
            f'--cfg-options "model.backbone.frequencies={found}"'
        )

"""Handing over what FcaNet's frequency search found."""

import json
from pathlib import Path

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from .work_folder import claim_a_name


@HOOKS.register_module()
class FrequencyReportHook(Hook):
    """Logs the frequencies of an ``FcaNetSearch`` after training, and writes them to a file."""

    def after_train(self, runner: Runner) -> None:
        backbone = getattr(runner.model, "module", runner.model).backbone
        # --attention may have put another backbone in its place.
        if runner.rank or not hasattr(backbone, "frequencies"):
            return
        found = json.dumps(backbone.frequencies, separators=(",", ":"))
        (output := claim_a_name(Path(runner.work_dir, "frequencies.json"))).write(found)
        runner.logger.info(
            f"The frequencies found are in {output.path}. To train an FcaNet with them, add "
            f'--cfg-options "model.backbone.frequencies={found}"'
        )

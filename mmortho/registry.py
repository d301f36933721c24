"""The ``mmortho`` scope, which mmengine imports when it meets ``type="mmortho.X"``.

Classes register in mmengine's root registries, so that their bare names resolve from every host's
scope. These children only tell mmengine which modules to import first.
"""

from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="mmortho", locations=[f"mmortho.{location}"])


MODELS = _child(root.MODELS, "backbones")
DATASETS = _child(root.DATASETS, "data.datasets")
METRICS = _child(root.METRICS, "evaluation.metric")
HOOKS = _child(root.HOOKS, "engine")
LOOPS = _child(root.LOOPS, "engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "engine")
RUNNERS = _child(root.RUNNERS, "engine")

"""Mends for mmengine, mmcv, mmdet and mmpretrain on current PyTorch.

Each waits for the module that it concerns to be imported, and applies only if the fault is there.
"""

from importlib import import_module
from types import ModuleType

from wrapt import register_post_import_hook

from .environment_log import tolerate_a_missing_compiler
from .ext_finder import serve_missing_ext
from .model_hub import list_our_classifiers
from .multimodal import skip_broken_multimodal_models
from .op_checks import ASKERS, DCN_ASKERS, answer_op_checks
from .package_lookup import find_packages_without_pkg_resources, show_mim_an_editable_install
from .thin_images import keep_a_pixel


def _allow_mmengine_checkpoints(_: ModuleType) -> None:
    import_module(".safe_loader", __name__).allow_mmengine_checkpoints()


def install() -> None:
    register_post_import_hook(serve_missing_ext, "mmcv")
    register_post_import_hook(_allow_mmengine_checkpoints, "mmengine.runner.checkpoint")
    register_post_import_hook(skip_broken_multimodal_models, "mmpretrain.utils.dependency")
    for user in ("utils.package_utils", "utils", "config.config", "hub.hub"):
        register_post_import_hook(find_packages_without_pkg_resources, f"mmengine.{user}")
    for asker in (*ASKERS, *DCN_ASKERS):
        register_post_import_hook(answer_op_checks, asker)
    register_post_import_hook(tolerate_a_missing_compiler, "mmengine.runner.runner")
    register_post_import_hook(list_our_classifiers, "mmpretrain.apis.model")
    register_post_import_hook(keep_a_pixel, "mmcv.image.geometric")
    register_post_import_hook(show_mim_an_editable_install, "mim.utils.utils")

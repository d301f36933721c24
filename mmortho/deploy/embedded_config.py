"""Reading the config inside a checkpoint, as data.

mmengine would execute the text, and it imports whatever a ``type`` names. So the text is parsed
here, and it may name only the parts below, none of which runs or fetches anything of the file's.
"""

import ast
from typing import Any

from ..catalog import config_path
from ..engine.configuring import RunConfig, load_config, nested_dicts, without_initial_weights
from ..errors import UserError, some_of
from ..weights import Checkpoint

_RUNTIMES = {"mmdet": "_base_/coco_1x", "mmpretrain": "_base_/classification"}
_TAKEN = ("model", "data_preprocessor", "test_dataloader", "test_evaluator")
_OPTIONS = ("default_scope", "image_size", "detection_limit")
_KNOWN_TYPES = """
    OrthoNet FcaNet WAResNet AttentionResNet CifarResNet CifarVGG CifarMobileNetV2 ResNet
    OrthoAttention FcaAttention ContextBlock BN SyncBN GN DCN DCNv2 ConvWS ReLU FasterRCNN
    MaskRCNN CascadeRCNN RetinaNet DetDataPreprocessor FPN RPNHead RetinaHead StandardRoIHead
    CascadeRoIHead SingleRoIExtractor RoIAlign Shared2FCBBoxHead Shared4Conv1FCBBoxHead
    FCNMaskHead AnchorGenerator DeltaXYWHBBoxCoder MaxIoUAssigner RandomSampler PseudoSampler nms
    soft_nms CrossEntropyLoss FocalLoss L1Loss SmoothL1Loss GIoULoss ImageClassifier
    ClsDataPreprocessor GlobalAveragePooling LinearClsHead StackedLinearClsHead LabelSmoothLoss
    Mixup CutMix Normal Kaiming Xavier Constant CocoFormatDataset ClassFolderDataset CocoDataset
    CustomDataset ImageNet CIFAR10 CIFAR100 DefaultSampler default_collate LoadImageFromFile
    LoadAnnotations Resize ResizeEdge CenterCrop PackDetInputs PackInputs CocoScores CocoMetric
    Accuracy
"""


class _DictCallsToLiterals(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "id", None) != "dict" or len(node.args) > 1:
            return node
        self.generic_visit(node)
        keys: list[ast.expr | None] = [ast.Constant(keyword.arg) for keyword in node.keywords]
        return node.args[0] if node.args else ast.Dict(keys, [k.value for k in node.keywords])


def _parse(text: str) -> dict[str, Any]:
    settings = {}
    for line in ast.parse(text).body:
        name = getattr(line.targets[0], "id", None) if isinstance(line, ast.Assign) else None
        if isinstance(line, ast.Assign) and name in (*_TAKEN, *_OPTIONS):
            settings[name] = ast.literal_eval(_DictCallsToLiterals().visit(line.value))
    return settings


def embedded_config(checkpoint: Checkpoint) -> RunConfig:
    """The model and test settings that the checkpoint holds, on our standard runtime."""
    advice = "Name its config before the checkpoint."
    try:
        settings = _parse(checkpoint.meta["cfg"])
        runtime, _ = _RUNTIMES[settings.pop("default_scope")], settings["model"]
    except (KeyError, SyntaxError, TypeError, ValueError, RecursionError):
        raise UserError(
            f"{checkpoint.source} holds no config that is plain data. {advice}"
        ) from None
    without_initial_weights(settings["model"])
    unknown = set()
    for part in nested_dicts(settings):
        for key in ("_scope_", "outfile_prefix", "collect_dir"):
            part.pop(key, None)
        if (
            "type" in part
            and str(part["type"]).removeprefix("mmortho.") not in _KNOWN_TYPES.split()
        ):
            unknown.add(str(part["type"]))
    if unknown:
        raise UserError(
            f"The config in {checkpoint.source} uses {some_of(sorted(unknown))}, which a "
            f"checkpoint is not trusted to build. {advice}"
        )
    cfg = load_config(config_path(runtime))
    for key, value in settings.items():
        cfg[key] = value
    object.__setattr__(cfg, "_filename", None)
    return cfg

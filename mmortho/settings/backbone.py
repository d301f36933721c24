"""``--attention``, ``--pretrained`` and ``--load-from``: the backbone, and where it starts."""

import inspect

from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope

from .. import backbones
from ..backbones.attention import KINDS, attention_class
from ..errors import UserError, some_of
from ..weights.sources import fetch
from .parts import names_pretrained, nested_dicts, preprocessor_cfg, type_name
from .run import Run
from .zoo import zoo_weights

_STOCK_RESNETS = {
    "ResNet": {},
    "ResNetV1c": dict(deep_stem=True),
    "ResNetV1d": dict(deep_stem=True, avg_down=True),
}
# Where the hosts' defaults differ from ours
_HOST_DEFAULTS: dict[str, dict] = {
    "mmdet": dict(norm_eval=True),
    "mmpretrain": dict(out_indices=(3,)),
}
_METHODS: dict[str, dict] = {
    "ortho": dict(type="mmortho.OrthoNet", variant="standard"),
    "ortho-mod": dict(type="mmortho.OrthoNet", variant="mod"),
    "fca": dict(type="mmortho.FcaNet"),
    "wavelet": dict(type="mmortho.WAResNet", low_band_only=False),
    "wavelet-ll": dict(type="mmortho.WAResNet", low_band_only=True),
    "wavenet": dict(attention=dict(kind="wavenet", filter_size=(64, 32, 16, 8))),
    "gsop": dict(attention=dict(kind="gsop", sampling_stride=(2, 1, 1, 1)), variant="last"),
}
_ATTENTION_KEYS = ("attention", "variant", "wavelet", "wavelet_stages", "low_band_only")
# By network: the stages of the WA paper's headline row, and each stage's map on a 32x32 image
_CIFAR = {
    "CifarResNet": ((3,), (32, 16, 8)),
    "CifarVGG": ((1, 2, 3, 4, 5), (32, 16, 8, 4, 2)),
    "CifarMobileNetV2": ((3, 4, 6), (32, 32, 16, 8, 8, 4, 4)),
}


def is_wavelet(attention: str) -> bool:
    return attention in ("wavelet", "wavelet-ll")


def _is_ours(backbone: ConfigDict) -> bool:
    return type_name(backbone) in backbones.__all__


def _arguments(*classes: type) -> set[str]:
    return {name for kind in classes for name in inspect.signature(kind).parameters}


def _plain_resnet(backbone: ConfigDict, scope: str) -> ConfigDict:
    """The arguments with which ``AttentionResNet`` is this ResNet, without any attention."""
    name, shared = (
        type_name(backbone),
        _arguments(backbones.AttentionResNet, backbones.StagedBackbone),
    )
    if _is_ours(backbone):
        return ConfigDict({k: v for k, v in backbone.items() if k in shared - {*_ATTENTION_KEYS}})
    if name not in _STOCK_RESNETS:
        raise UserError(
            f"--attention needs a config whose backbone is a ResNet, and this one's is {name}. "
            "Choose one with r18, r50 or r101 in its name."
        )
    host = str(backbone.type).partition(".")[0]
    defaults = _HOST_DEFAULTS.get(host) or _HOST_DEFAULTS.get(backbone.get("_scope_", scope), {})
    given = {k: v for k, v in backbone.items() if k not in ("type", "_scope_")}
    if lacking := [key for key, value in given.items() if key not in shared and value]:
        raise UserError(f"--attention cannot keep this ResNet's {some_of(lacking)}.")
    given = {key: value for key, value in given.items() if key in shared}
    return ConfigDict({**defaults, **_STOCK_RESNETS[name], **given})


def _cifar_with_attention(backbone: ConfigDict, name: str) -> ConfigDict:
    network, method = type_name(backbone), _METHODS.get(name, {})
    stages, sizes = _CIFAR[network]
    slot: dict = {} if name == "none" else dict(attention=dict(kind=name.removesuffix("-mod")))
    if is_wavelet(name):
        slot = dict(wavelet_stages=stages, low_band_only=method["low_band_only"])
        slot.update(
            {key: backbone[key] for key in ("wavelet", "wavelet_stages") if backbone.get(key)}
        )
    elif name == "gsop":
        slot.update(dict(variant="last") if network == "CifarResNet" else {})
    elif method:
        slot["attention"]["filter_size"] = sizes
    return ConfigDict({k: v for k, v in backbone.items() if k not in _ATTENTION_KEYS}, **slot)


def _with_attention(backbone: ConfigDict, name: str, scope: str) -> ConfigDict:
    if (network := type_name(backbone)) in _CIFAR:
        return _cifar_with_attention(backbone, name)
    slot = {} if name == "none" else _METHODS.get(name) or dict(attention=dict(kind=name))
    method = {"type": "mmortho.AttentionResNet", **slot}
    if type_name(method) == network != "AttentionResNet":  # Its own options stay.
        return ConfigDict({**backbone, **method})
    resnet = ConfigDict({**_plain_resnet(backbone, scope), **method})
    if is_wavelet(name):
        strides = resnet.get("strides", (1, 2, 2, 2))[: resnet.get("num_stages", 4)]
        resnet.wavelet_stages = tuple(n for n, s in enumerate(strides, start=1) if s == 2)[-1:]
    return resnet


def set_attention(run: Run) -> None:
    model, name = run.cfg.model, run.options.attention
    scope = run.cfg.get("default_scope") or "mmdet"
    if not name and run.options.pretrained and type_name(model.get("backbone")) in _STOCK_RESNETS:
        name = "none"  # The same network, which reads every layout and refuses a wrong file.
    if not name:
        return
    if not model.get("backbone"):
        raise UserError(f"--attention finds no backbone in this {type_name(model)}.")
    if name not in ("none", *_METHODS):
        with DefaultScope.overwrite_default_scope(scope):
            try:
                attention_class(name)
            except UserError:
                raise UserError(
                    f"--attention takes {', '.join(['none', *{**_METHODS, **KINDS}])} or a "
                    f"registered layer, got {name!r}. For a layer of your own, add --cfg-options "
                    "custom_imports.imports=MODULE."
                ) from None
    model.backbone = _with_attention(model.backbone, name, scope)
    if name != "none" and not is_wavelet(name):
        # At the low rate that guards a pretrained backbone, new gates would stay neutral.
        run.cfg.setdefault("attention_lr_mult", 1)


def _imagenet_weights(run: Run) -> str:
    """ResNet's weights, in the convention of the config's style and pixels."""
    wanted = run.preview()
    backbone, depth = wanted.model.backbone, wanted.model.backbone.get("depth")
    raw_pixels = list(preprocessor_cfg(wanted).get("std") or ())[:1] == [1]
    is_resnet = _is_ours(backbone) and type_name(backbone) not in _CIFAR
    has_batch_norm = "BN" in type_name(backbone.get("norm_cfg") or {"type": "BN"})
    if is_resnet and has_batch_norm and not backbone.get("deep_stem"):
        style = backbone.get("style", "pytorch")
        if style == "pytorch" and not raw_pixels:
            return f"hf://timm/resnet{depth or 50}.tv_in1k"
        if style == "caffe" and raw_pixels and depth in (50, 101):
            return f"open-mmlab://detectron2/resnet{depth}_caffe"
    if names_pretrained(backbone.get("init_cfg")):
        return next(s.checkpoint for s in nested_dicts(backbone.init_cfg) if "checkpoint" in s)
    raise UserError(f"No ImageNet weights suit this {type_name(backbone)}; give a checkpoint.")


def set_initial_weights(run: Run) -> None:
    cfg, options = run.cfg, run.options
    if options.pretrained and options.load_from:
        raise UserError("--pretrained starts a backbone and --load-from a whole model. Give one.")
    if options.load_from:
        given = options.load_from
        cfg.load_from = zoo_weights(run.preview()) if given is True else given
    elif options.pretrained is True and not _is_ours(cfg.model.backbone):
        _imagenet_weights(run)  # The config's own, if it names any
    elif options.pretrained:
        source = _imagenet_weights(run) if options.pretrained is True else options.pretrained
        if not _is_ours(cfg.model.backbone):  # The hosts cannot read every kind of address.
            source = str(fetch(source))
        cfg.model.backbone.init_cfg = dict(type="Pretrained", checkpoint=source)
        cfg.model.backbone.pop("pretrained", None)
        cfg.load_from = None

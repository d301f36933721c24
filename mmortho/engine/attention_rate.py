"""``paramwise_cfg.attention_lr_mult``: the attention layers' rate, apart from the backbone's."""

from torch import nn


def with_attention_rate(optim_wrapper: dict, model: nn.Module) -> dict:
    """Spells it out as ``custom_keys``, where the longest key wins, so names each layer in full."""
    rules = optim_wrapper.get("paramwise_cfg") or {}
    if (factor := rules.get("attention_lr_mult")) is None:
        return optim_wrapper
    layers = (name for name, _ in model.named_modules() if "backbone." in name)
    keys = {f"{name}.": {"lr_mult": factor} for name in layers if name.endswith(".attn")}
    rules = {**rules, "custom_keys": {**keys, **rules.get("custom_keys", {})}}
    return {**optim_wrapper, "paramwise_cfg": rules}

"""``attention_lr_mult``: the attention layers' share of the optimiser's rate."""

from torch import nn

from ..errors import UserError


def with_attention_rate(optim_wrapper: dict, model: nn.Module, factor: float) -> dict:
    """Spells it out as ``custom_keys``, of which mmengine applies the longest that matches."""
    if factor < 0:
        raise UserError(f"attention_lr_mult cannot be negative, got {factor}.")
    rules = optim_wrapper.get("paramwise_cfg") or {}
    given, added = rules.get("custom_keys") or {}, {}
    for name, _ in model.named_parameters():
        if "backbone." in name and ".attn." in name:
            matching = sorted(key for key in given if key in name)
            # A key that names the attention outranks one for the whole backbone, and the factor.
            key = max(matching, key=lambda key: ("attn" in key, len(key)), default="")
            rule = given.get(key, {})
            if "attn" in key:
                added[name] = rule
            elif rule.get("lr_mult", 1) != factor:
                added[name] = {**rule, "lr_mult": factor}
    if not added:
        return optim_wrapper
    return {**optim_wrapper, "paramwise_cfg": {**rules, "custom_keys": {**given, **added}}}

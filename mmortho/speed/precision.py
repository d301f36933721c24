"""Which half precision a device runs natively."""

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def best_half_precision(device: str | torch.device) -> str:
    """``"bf16"`` or ``"fp16"``; ``"fp32"`` on a CPU that would only emulate them, slowly."""
    kind = torch.device(device).type
    if kind == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    native = kind == "cpu" and any(getattr(torch.cpu, name, bool)() for name in probes)
    return "bf16" if native else "fp32"

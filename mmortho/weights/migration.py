"""Bringing the ``meta`` of an earlier format up to the current one."""

from typing import Any


def migrated(meta: dict[str, Any]) -> dict[str, Any]:
    if meta.get("mmortho_format") == 1:
        # Format 1 has no fingerprints, but its config tells whether images were held out.
        data = {"held_out": "holdout='val'" in str(meta.get("cfg")), "split_copies": True}
        return {**meta, "data": data, "pixel_range": ()}  # It scaled deep images by their type.
    return meta

"""Turning a checkpoint's address into a local file."""

import hashlib
from pathlib import Path
from urllib.parse import urlparse

import torch

from ..errors import UserError, some_of


def _from_hub(address: str, again: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    owner, repository, *parts = address.split("/")
    repository, _, revision = f"{owner}/{repository}".partition("@")
    name = "/".join(parts) or "model.safetensors"
    # A cached file needs no network, which compute nodes often lack.
    cached = try_to_load_from_cache(repository, name, revision=revision or None)
    if isinstance(cached, str) and not again:
        return Path(cached)
    return Path(hf_hub_download(repository, name, revision=revision or None, force_download=again))


def _from_url(url: str, again: bool) -> Path:
    # Many URLs end in the same file name, so the whole URL keys the cache.
    digest = hashlib.sha256(url.encode()).hexdigest()[:16]
    path = Path(torch.hub.get_dir(), "checkpoints", f"{digest}-{Path(urlparse(url).path).name}")
    if again or not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path))
    return path


def _zoo_url(scheme: str, name: str) -> str:
    from mmengine.runner import checkpoint

    tables = {
        "torchvision": checkpoint.get_torchvision_models,
        "open-mmlab": checkpoint.get_external_models,
        "mmcls": checkpoint.get_mmcls_models,
    }
    return tables[scheme]()[name]


def fetch(source: str | Path, again: bool = False) -> Path:
    """Return the file behind a path, a URL, ``hf://owner/repo[@revision][/file]`` or a zoo name.

    ``again`` replaces what the cache holds.
    """
    scheme, separator, rest = str(source).partition("://")
    if not separator:
        path = Path(source).expanduser()
        if not path.is_file():
            nearby = sorted((path if path.is_dir() else path.parent).glob("*.pth"))
            hint = f" There is {some_of(nearby, 4)}." if nearby else ""
            raise UserError(f"There is no checkpoint file at {source}.{hint}")
        return path
    try:
        if scheme == "hf":
            return _from_hub(rest, again)
        url = str(source) if scheme in ("http", "https") else _zoo_url(scheme, rest)
        return _from_url(url, again)
    except Exception as error:  # The hub's and urllib's errors share no narrower base.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Could not fetch {source} ({type(error).__name__}: {reason}). Check the address, or "
            "download the file yourself and give its path (--pretrained FILE, or --load-from FILE)."
        ) from error

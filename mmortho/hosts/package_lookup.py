"""Answers ``No module named 'pkg_resources'`` from ``_base_ = "mmdet::..."``.

setuptools 82 removed the module that mmengine uses to find installed packages.
"""

from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

# mmengine asks by distribution name; these differ from the name that is imported.
_IMPORT_NAMES = {"mmsegmentation": "mmseg", "mmaction2": "mmaction"}


def is_installed(package: str) -> bool:
    spec = find_spec(_IMPORT_NAMES.get(package, package))
    return spec is not None and spec.origin is not None


def get_installed_path(package: str) -> str:
    spec = find_spec(_IMPORT_NAMES.get(package, package))
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"{package} is not installed", name=package)
    return str(Path(spec.origin).parent)


def find_packages_without_pkg_resources(user: ModuleType) -> None:
    if find_spec("pkg_resources") is not None:
        return
    for mended in (is_installed, get_installed_path):
        original = getattr(user, mended.__name__, None)
        if original is not None and "pkg_resources" in original.__code__.co_names:
            setattr(user, mended.__name__, mended)


def show_mim_an_editable_install(utils: ModuleType) -> None:
    """mim looks for every package in site-packages."""
    usual, package = utils.get_installed_path, str(Path(__file__).parents[1])
    utils.get_installed_path = lambda name: package if name == "mmortho" else usual(name)  # type: ignore[attr-defined]

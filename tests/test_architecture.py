"""Imports run one way; docs/architecture.md draws the order."""

import ast

from helpers import ROOT

LEVELS = [
    {"errors", "files"},
    {"catalog", "kernels", "ops", "data"},
    {"layers", "hosts", "evaluation"},
    {"weights", "speed"},
    {"backbones"},
    {"settings"},
    {"engine", "deploy"},
    {"benchmark", "comparison"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names}
MAY_NOT_IMPORT = {
    "layers": {"mmengine", "mmcv", "mmdet", "mmpretrain"},
    "kernels": {"mmengine", "mmcv", "mmdet", "mmpretrain"},
    "ops": {"mmengine", "mmcv", "mmdet", "mmpretrain"},
    "backbones": {"mmdet", "mmpretrain"},
}


def imports(path):
    """The first part of each imported name, counted from mmortho for our own."""
    depth = len(path.relative_to(ROOT / "mmortho").parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
            own = node.module in (None, "mmortho")
            yield from [a.name for a in node.names] if own else [node.module.split(".")[0]]


def test_imports_run_one_way():
    paths = list((ROOT / "mmortho").glob("*/*.py"))
    assert len(paths) > 50
    for path in paths:
        package = path.parent.name
        for name in imports(path):
            assert LEVEL.get(name, -1) < LEVEL[package], f"{path} imports {name}"
            assert name not in MAY_NOT_IMPORT.get(package, ()), f"{path} imports {name}"

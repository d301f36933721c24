"""Package metadata, and the build step that ships the configs and tools."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
FOLDERS, INDEX = ("configs", "tools"), "model-index.yml"


class BuildWithConfigs(build_py):
    """Put the configs and tools in ``mmortho/.mim``, where mim looks for them too.

    Also ship ``mmortho.pth``, by which mim and a host's own scripts get our mends.
    """

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            # Only what lies here goes into an editable wheel.
            site = Path(self.get_finalized_command("install").install_lib)
            self._link_into(ROOT / "mmortho" / ".mim")
        else:
            site = Path(self.build_lib)
            self._copy_into(site / "mmortho" / ".mim")
        shutil.copy(ROOT / "mmortho.pth", site)

    @staticmethod
    def _link_into(target: Path) -> None:
        target.mkdir(exist_ok=True)
        for name in (*FOLDERS, INDEX):
            with suppress(OSError):  # It is there already, or Windows allows no links.
                (target / name).symlink_to(Path("..", "..", name), name in FOLDERS)

    @staticmethod
    def _copy_into(target: Path) -> None:
        shutil.rmtree(target, ignore_errors=True)
        for folder in FOLDERS:
            shutil.copytree(ROOT / folder, target / folder, ignore=shutil.ignore_patterns("*.pyc"))
        shutil.copy(ROOT / INDEX, target)


setup(
    name="mmortho",
    version=re.findall(
        r'__version__ = "(.+)"', (ROOT / "mmortho/__init__.py").read_text(encoding="utf-8")
    )[0],
    description="OrthoNet, FcaNet and Wavelet-Attention backbones for MMDetection and MMPretrain",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["mmortho", "mmortho.*"]),
    # No mm package here: mmcv, mmcv-lite and the OneDL forks overwrite each other's files.
    install_requires=[
        "huggingface_hub",
        "matplotlib>=3.7",
        "numpy",
        "pillow>=9.4",
        "pycocotools",
        "PyWavelets",
        "PyYAML",
        "safetensors",
        "scipy",
        "tabulate",
        "timm>=0.9",
        "torch>=2.1",
        "torchvision>=0.16",
        "tqdm",
        "ultrafast-pycocotools==0.1.14",  # Alpha, so pinned; the tests hold it to pycocotools.
        "wrapt>=1.15",
    ],
    extras_require={
        "mm": ["mmcv-lite==2.1.0", "mmdet==3.3.0", "mmengine==0.10.7", "mmpretrain==1.2.0"],
        "onnx": ["onnx", "onnxruntime", "onnxscript"],
        "dev": [
            "ftfy",  # mmsegmentation imports ftfy and regex without declaring them.
            "hypothesis",
            "mmsegmentation==1.2.2",
            "mypy",
            "onnx",
            "onnxruntime",
            "onnxscript",
            "pytest",
            "pytest-xdist",
            "regex",
            "ruff",
            "tensorboard",
        ],
    },
    entry_points={"console_scripts": ["mmortho = mmortho.cli:main"]},
    cmdclass={"build_py": BuildWithConfigs},
)

"""What is installed, and what to do about what is not."""

from importlib.util import find_spec

from ..errors import UserError

# By import name: the set that works together on current PyTorch, with no compiler.
WORKING_SET = {
    "mmcv": "mmcv-lite==2.1.0",
    "mmdet": "mmdet==3.3.0",
    "mmengine": "mmengine==0.10.7",
    "mmpretrain": "mmpretrain==1.2.0",
}
LIBGL_FIX = "OpenCV needs libGL and GLib: apt-get install libgl1 libglib2.0-0"


def install_line() -> str | None:
    """The command that adds the missing mm packages, leaving those that are there."""
    missing = [pin for name, pin in WORKING_SET.items() if find_spec(name) is None]
    return f"pip install {' '.join(missing)}" if missing else None


def explain_import_error(error: ImportError) -> UserError | None:
    package = (error.name or "").partition(".")[0]
    if package in WORKING_SET and (line := install_line()):
        return UserError(f"This needs the OpenMMLab packages. Run: {line}")
    if package in ("onnx", "onnxruntime", "onnxscript"):
        return UserError(
            "This needs the ONNX packages. Run: pip install onnx onnxruntime onnxscript"
        )
    if "libGL" in str(error) or "libgthread" in str(error):
        return UserError(LIBGL_FIX)
    return None

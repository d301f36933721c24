#!/usr/bin/env bash
# Runs the tests on torch 2.1 with compiled mmcv, from conda-forge. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=${CLASSIC_PREFIX:-$PWD/.venv-classic}
[ -d "$prefix" ] ||
    micromamba create -y -p "$prefix" -c conda-forge 'mmcv=2.1.0=cpu*' mmdet=3.3.0 torchvision pip
"$prefix/bin/python" -m pip install "numpy<2" mmpretrain==1.2.0 -e ".[dev]"
exec "$prefix/bin/python" -m pytest -n 2 "$@"

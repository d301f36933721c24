#!/usr/bin/env bash
# Checks and times the GPU paths. Run it in a checkout, with the [mm] and [dev] extras installed.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch finds no GPU.")'
MMORTHO_TEST_GPU=1 python -m pytest tests/test_gpu.py
python -m mmortho benchmark train train-cost predict backbone loaded loaded-train classifier gate wavelet --device cuda --shrink 1 --rounds 70
python -m mmortho benchmark train backbone --device cuda --shrink 1 --rounds 70 --compile

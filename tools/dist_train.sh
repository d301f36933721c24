#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES [arguments of train.py]
set -euo pipefail
if [ $# -lt 2 ]; then sed -n 's/^# Usage/Usage/p' "$0" >&2; exit 2; fi
exec bash "$(dirname "$0")/torchrun.sh" "$2" train "$1" "${@:3}"

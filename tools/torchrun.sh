#!/usr/bin/env bash
# Usage: tools/torchrun.sh PROCESSES train|test [arguments]
# For several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$1" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    -- "$(dirname "$0")/$2.py" "${@:3}" --launcher pytorch

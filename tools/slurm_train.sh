#!/usr/bin/env bash
# Usage: [GPUS=8] [GPUS_PER_NODE=8] tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [arguments]
# Slurm starts one torchrun on each machine. SRUN_ARGS and CPUS_PER_TASK (per GPU) are passed on.
set -euo pipefail
if [ $# -lt 4 ]; then sed -n 's/^# Usage/Usage/p' "$0" >&2; exit 2; fi
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
if ((gpus % per_node)); then echo "GPUS must be a multiple of GPUS_PER_NODE" >&2; exit 2; fi
export NNODES=$((gpus / per_node))

# shellcheck disable=SC2016,SC2086
exec srun --partition="$1" --job-name="$2" --nodes="$NNODES" --ntasks-per-node=1 \
    --gres="gpu:$per_node" --cpus-per-task=$((${CPUS_PER_TASK:-5} * per_node)) \
    --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    bash -c 'export NODE_RANK=$SLURM_NODEID
             export MASTER_ADDR=$(scontrol show hostnames "$SLURM_STEP_NODELIST" | head -n 1)
             exec bash "$@"' - \
    "$(dirname "$0")/dist_train.sh" "$3" "$per_node" --work-dir "$4" "${@:5}"

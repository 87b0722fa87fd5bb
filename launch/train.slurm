#!/usr/bin/env bash
# Trains with one task per GPU, and requeues itself until the run is finished.
#   sbatch launch/train.slurm --data DIR --workdir RUN
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 launch/train.slurm --data DIR --workdir RUN
# As a job array it shares out a sweep:
#   sbatch --array 1-8 launch/train.slurm --grid ablation --data DIR --workdir DIR
#
#SBATCH --job-name=kg-gcnr
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

readonly UNFINISHED=75
platform="${KG_GCNR_PLATFORM:-gpu}"
job="$SLURM_JOB_ID"

if [[ -n "${SLURM_ARRAY_TASK_ID:-}" ]]; then
  first="${SLURM_ARRAY_TASK_MIN:?}"
  if ((SLURM_ARRAY_TASK_MAX - first + 1 != SLURM_ARRAY_TASK_COUNT)); then
    echo "Give --array a range without gaps, such as 1-8." >&2
    exit 2
  fi
  # The last task's SLURM_JOB_ID is that of the whole array.
  job="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
  command=(sweep --platform "$platform" --jobs "$SLURM_ARRAY_TASK_COUNT")
  command+=(--job "$((SLURM_ARRAY_TASK_ID - first + 1))")
else
  command=(train "--config.devices.platform=$platform")
  if ((${SLURM_NTASKS:-1} > 1)); then
    command+=(--config.devices.distributed=true)
  fi
fi

# The early warning reaches the tasks alone. If this shell is told to end too, the job was cancelled
# or pre-empted, and Slurm decides whether it runs again.
ended=false
trap 'ended=true' TERM

status=0
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" kg-gcnr "${command[@]}" "$@" || status=$?
if ((status == UNFINISHED)) && ! "$ended"; then
  scontrol requeue "$job"
fi
exit "$status"

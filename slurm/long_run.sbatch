#!/bin/bash
# A run that outlasts its time limit: it saves a checkpoint when Slurm warns it, and goes back into
# the queue until it is done. Submit from the checkout, with your environment active:
#     sbatch slurm/long_run.sbatch [arguments of long_run.py]
#SBATCH --job-name=long-run
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
# The warning goes to the ranks. Its seconds must be enough for one step and one save.
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

UNFINISHED=75 # the program's exit status once it has saved and stopped early
MAX_RESTARTS="${MAX_RESTARTS:-100}"
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"

# The plugin must match the MPI library: pmi2 for MPICH, pmix for Open MPI.
# --kill-on-bad-exit would kill the slower ranks as they exit, and hide their status. So --wait
# ends the job if a rank has crashed.
status=0
srun --mpi="${MPI_PLUGIN:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --kill-on-bad-exit=0 --wait=60 python examples/long_run.py "$@" || status=$?

((status == UNFINISHED)) || exit "$status"
if ((${SLURM_RESTART_COUNT:-0} >= MAX_RESTARTS)); then
    echo "unfinished after $MAX_RESTARTS restarts; submit it again to go on" >&2
    exit "$status"
fi
scontrol requeue "$SLURM_JOB_ID"

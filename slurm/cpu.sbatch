#!/bin/bash
# The heat example on two nodes. Submit from the checkout, with your environment active:
#     sbatch slurm/cpu.sbatch [arguments of heat.py]
#SBATCH --job-name=heat
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:10:00
set -euo pipefail

export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"

# The plugin must match the MPI library: pmi2 for MPICH, pmix for Open MPI.
# Some releases of srun do not take --cpus-per-task from the job.
srun --mpi="${MPI_PLUGIN:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    python examples/heat.py "$@"

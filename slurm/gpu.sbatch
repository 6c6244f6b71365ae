#!/bin/bash
# The heat example with one rank for each GPU. Submit from the checkout, with your environment
# active, and with as many tasks on a node as it has GPUs:
#     sbatch slurm/gpu.sbatch [arguments of heat.py]
#SBATCH --job-name=heat-gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=00:10:00
set -euo pipefail

export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"
export MPIARRAY_DEVICE=cuda
# With Cray MPICH, also: export MPICH_GPU_SUPPORT_ENABLED=1
# Then mpi4py must be linked with Cray's GTL library, or libmpi_gtl_cuda.so be in LD_PRELOAD.
# Open MPI needs a UCX that was built with CUDA: `ucx_info -d` then lists cuda_copy.
# If the doctor crashes in its last step, one of those is missing: export MPIARRAY_CUDA_AWARE=0

# Every rank sees all the GPUs of its node, and mpiarray picks one by SLURM_LOCALID.
# --gpus-per-task would hide the others, and MPI could then not copy from GPU to GPU.
# The plugin must match the MPI library: pmi2 for MPICH, pmix for Open MPI.
launch=(srun --mpi="${MPI_PLUGIN:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK"
    --gpu-bind=none --kill-on-bad-exit)

"${launch[@]}" python -m mpiarray doctor # prints each rank's GPU, and fails if one has none
"${launch[@]}" python examples/heat.py "$@"

#!/bin/bash
# Strong scaling: one problem on 1, 2, 4, ... ranks, up to all of the job's. It ends with a table
# of times, start-up included. Submit from the checkout, with your environment active:
#     sbatch slurm/scaling.sbatch [arguments of heat.py]
#SBATCH --job-name=scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
set -euo pipefail

export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"

counts=()
for ((ranks = 1; ranks < SLURM_NTASKS; ranks *= 2)); do
    counts+=("$ranks")
done

timings=()
for ranks in "${counts[@]}" "$SLURM_NTASKS"; do
    nodes=$(((ranks + SLURM_NTASKS_PER_NODE - 1) / SLURM_NTASKS_PER_NODE))
    started=$(date +%s%N)
    # The plugin must match the MPI library: pmi2 for MPICH, pmix for Open MPI.
    srun --mpi="${MPI_PLUGIN:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
        --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node=$(((ranks + nodes - 1) / nodes)) \
        python examples/heat.py "$@"
    timings+=("$ranks $nodes $(($(date +%s%N) - started))")
done

printf '%s\n' "${timings[@]}" | awk '
    NR == 1 { serial = $3; print "ranks nodes  seconds speed-up efficiency" }
    { printf "%5d %5d %8.2f %8.2f %10.2f\n", $1, $2, $3 / 1e9, serial / $3, serial / $3 / $1 }'

#!/usr/bin/env bash
# A sample Slurm job: a host and 16 IPUs, as 4 replicas of a pipeline of 4 stages.
#
#   sbatch launch/slurm.sbatch model.onnx --random-inputs -o out
#   sbatch --ntasks=65 launch/slurm.sbatch model.onnx --random-inputs --replicas 16
#
# The arguments go to `ipuemu run`, and override the options below. Each task is a rank: the first
# is the host, and each of the others an IPU. Every node needs ipuemu at the same path, but only the
# first reads the model and writes the outputs.
#
#SBATCH --job-name=ipuemu
#SBATCH --ntasks=17
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=00:30:00
#SBATCH --output=ipuemu-%j.json
#SBATCH --error=ipuemu-%j.log
set -euo pipefail

ipuemu=$(command -v "${IPUEMU:-ipuemu}") || {
  echo "put ipuemu on the PATH, or its path in IPUEMU" >&2
  exit 2
}

# mpirun takes the nodes from the allocation, and the ranks of a node divide its cores.
exec "$ipuemu" launch --ipus $((SLURM_NTASKS - 1)) -- \
  "$ipuemu" run --replicas 4 --pipeline --batches 32 --json "$@"

#!/bin/bash
# Starts torchrun on each node, with a rank for each GPU. A job that is requeued runs the same command, and so
# resumes:
#   sbatch --gpus-per-node 2 torchrun.sbatch ../ddp/train.py TRAIN VAL --checkpoint run.pt
#SBATCH --nodes 2
#SBATCH --ntasks-per-node 1
#SBATCH --cpus-per-task 16
#SBATCH --requeue
#SBATCH --open-mode append

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

# Some versions of srun do not take over --cpus-per-task, and then bind all ranks of a node to one core.
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" --kill-on-bad-exit bash -c \
  'exec torchrun --node-rank "$SLURM_NODEID" "$@"' - \
  --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
  --master-addr "$first_node" --master-port $((20000 + SLURM_JOB_ID % 10000)) "$@"

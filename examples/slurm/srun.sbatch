#!/bin/bash
# Starts each rank as a task of its own. A job that is requeued runs the same command, and so resumes:
#   sbatch --gpus-per-node 2 srun.sbatch ../ddp/train.py TRAIN VAL --checkpoint run.pt
#SBATCH --nodes 2
#SBATCH --ntasks-per-node 2
#SBATCH --cpus-per-task 8
#SBATCH --requeue
#SBATCH --open-mode append

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Some versions of srun do not take over --cpus-per-task, and then bind each rank to one core. The loader reads
# Slurm's variables by itself, but torch.distributed needs its own.
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" --kill-on-bad-exit bash -c \
  'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_NTASKS LOCAL_RANK=$SLURM_LOCALID exec python "$@"' - "$@"

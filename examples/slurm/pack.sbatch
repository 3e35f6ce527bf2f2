#!/bin/bash
# Packs a source in four parts at once. Each task of the array takes one:
#   job=$(sbatch --parsable pack.sbatch SOURCE OUTPUT)
#   sbatch --dependency afterok:$job --wrap 'shardpack merge OUTPUT'
#SBATCH --array 0-3
#SBATCH --cpus-per-task 8

shardpack build "$@" --part auto

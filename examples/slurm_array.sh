#!/usr/bin/env bash
# Splits a folder of scans into layers, as a Slurm array whose tasks share one output folder.
#
#   streamseg fit scans/typical inks.json --method layers
#   sbatch examples/slurm_array.sh scans layers inks.json
#   streamseg report scans layers report.html            # when the array has finished
#
# A task that is pre-empted or runs out of time continues where it was when it runs again, and so
# does the whole array if it is submitted again.
#
#SBATCH --job-name=streamseg
#SBATCH --array=0-19
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

usage="usage: sbatch slurm_array.sh SCANS OUTPUT MODEL.json"
# The array must run from 0 without gaps. Workers follow --cpus-per-task by themselves, and
# --memory leaves a margin under --mem. With `exec`, Slurm's SIGTERM reaches streamseg itself.
exec streamseg layers "${1:?$usage}" "${2:?$usage}" --model "${3:?$usage}" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --memory 1800MB

#!/usr/bin/env bash
# Builds a corpus as a Slurm array, then writes the release when every shard has ended.
# Usage: scripts/slurm_array.sh 32 parczech4speech build --tei DIR --audio DIR --out DIR
set -euo pipefail
shards=$1
shift
# Slurm runs --wrap with sh, which lacks Bash's $'...' quoting.
build=
for argument; do build+="'${argument//\'/\'\\\'\'}' "; done

array=$(sbatch --parsable --array="0-$((shards - 1))" --gres=gpu:1 --cpus-per-task=16 --mem=32G \
  --time=12:00:00 --wrap="$build --shard \$SLURM_ARRAY_TASK_ID/$shards")
sbatch --dependency="afterany:${array%%;*}" --cpus-per-task=32 --mem=64G --time=24:00:00 --wrap="$build"

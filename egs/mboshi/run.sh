#!/usr/bin/env bash
# Mboshi (Bantu C25): 4.5 hours of elicited sentences by three speakers, with a forced alignment.
# Its two public repositories are cloned into downloads/, unless --audio-repo and --gold-repo name
# clones. Please cite Godard et al., arXiv:1710.03501.
#
# Stages: 0 data preparation, 1 features, 2 VQ, 3 boundariness, 4 segmentation, 5 clustering,
# 6 scoring, 7 report and exports. A plain ./run.sh continues where the last run ended; --stage N
# redoes N and all after.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

audio_repo=
gold_repo=
path_options="audio_repo gold_repo"
. utils/parse_options.sh

if [ -z "$audio_repo" ]; then
  audio_repo=downloads/mboshi-french-parallel-corpus
  local/clone.sh https://github.com/besacier/mboshi-french-parallel-corpus "$audio_repo"
fi
if [ -z "$gold_repo" ]; then
  gold_repo=downloads/ZRC_corpora
  local/clone.sh https://github.com/mzboito/ZRC_corpora "$gold_repo"
fi
segment script local/mboshi.py "$audio_repo" "$gold_repo" "$exp/corpus"
steps/prepare_data.sh "$exp/corpus" "$data" "$exp"
steps/stages.sh "$data" "$exp"

#!/usr/bin/env bash
# TIMIT (LDC93S1), as in ./run.sh --timit /corpora/TIMIT
# Tested only on a small tree of the same layout, not on TIMIT itself.
#
# Stages: 0 data preparation, 1 features, 2 VQ, 3 boundariness, 4 segmentation, 5 clustering,
# 6 scoring, 7 report and exports. A plain ./run.sh continues where the last run ended; --stage N
# redoes N and all after.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

timit=
path_options="timit"
. utils/parse_options.sh

if [ -z "$timit" ]; then
  echo "error: give the folder of TIMIT with --timit" >&2
  exit 2
fi
segment script local/timit.py "$timit" "$exp/corpus"
steps/prepare_data.sh "$exp/corpus" "$data" "$exp"
steps/stages.sh "$data" "$exp"

#!/usr/bin/env bash
# The comparison on the ES-KMeans poster (Kamper, Livescu and Goldwater 2017), on the demo or on any
# --corpus. Scores, run times and pictures are left in exp/studies/comparison.
#
# Stages: 0 data preparation, 1 features, 2 VQ, 3 boundariness, 4 segmentation, 5 clustering,
# 6 scoring, 7 report and exports. A plain ./run.sh continues where the last run ended; --stage N
# redoes N and all after.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

corpus=../demo/corpus
systems="jhu-plp sylseg eskmeans besgmm"
studies=comparison
path_options="corpus"
word_options="studies"
. utils/parse_options.sh

steps/prepare_data.sh "$corpus" "$data" "$exp"
steps/stages.sh "$data" "$exp"
steps/run_studies.sh "$data" "$exp"

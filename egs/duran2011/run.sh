#!/usr/bin/env bash
# The experiments of Duran, Schütze, Möbius and Walsh (2011), on the demo or on any --corpus with
# gold phones. --studies chooses among them, and --speakers among the corpus's speakers. They run
# with stage 6, and leave their tables and figures in exp/studies.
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
systems="duran-transition duran-entropy duran-distance duran-mpd duran-context"
studies="labels whole-sequence tables correspondence two-speakers"
speakers=
path_options="corpus"
word_options="studies speakers"
. utils/parse_options.sh

steps/prepare_data.sh "$corpus" "$data" "$exp"
steps/stages.sh "$data" "$exp"
steps/run_studies.sh "$data" "$exp"

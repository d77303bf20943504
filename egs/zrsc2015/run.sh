#!/usr/bin/env bash
# The Zero Resource Speech Challenge 2015, track 2. Give one corpus or both:
#   ./run.sh --english /corpora/buckeye --xitsonga /corpora/nchlt_tso --vad Zerospeech2015
# --vad is the folder with the challenge's lists of files and speech, and --gold the one with
# buckeye.phn, xitsonga.wrd and so on. Submissions are written to exp/submission/<system>.
# Tested only on small trees of the same layout, not on the corpora themselves.
#
# Stages: 0 data preparation, 1 features, 2 VQ, 3 boundariness, 4 segmentation, 5 clustering,
# 6 scoring, 7 report and exports. A plain ./run.sh continues where the last run ended; --stage N
# redoes N and all after.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

english=
xitsonga=
vad=
gold=
systems=words
path_options="english xitsonga vad gold"
. utils/parse_options.sh

if [ -z "$english$xitsonga" ]; then
  echo "error: give the Buckeye corpus with --english, or NCHLT Xitsonga with --xitsonga" >&2
  exit 2
fi
local/zrsc_run.sh 2015 "$vad" "$gold" "$data" "$exp" \
  ${english:+"english=$english"} ${xitsonga:+"xitsonga=$xitsonga"}

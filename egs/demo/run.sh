#!/usr/bin/env bash
# Finds the phone-like and word-like units of the bundled English telephone prompts.
#
# A plain ./run.sh continues where the last run ended; --stage N redoes stage N and all later ones.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

corpus=corpus
path_options="corpus"
. utils/parse_options.sh

# Stage 0: data preparation. It always runs, to check the corpus for changes.
# Reads the corpus; writes data/wav.scp, segments, utt2spk.
steps/prepare_data.sh "$corpus" "$data" "$exp"

# The first stage with work to do: that of --stage, or else the first that is missing or stale.
# Below, each system's files are under exp/SYSTEM.
stage=$(steps/plan.sh "$data" "$exp")

if ((stage <= 1 && 1 <= stop_stage)); then
  # Stage 1: features.
  # Reads data/wav.scp, segments.
  # Writes feats/feats.scp, cmvn.scp.
  steps/make_features.sh "$data" "$exp"
fi

if ((stage <= 2 && 2 <= stop_stage)); then
  # Stage 2: vector quantisation, for the systems that use it.
  # Reads feats/feats.scp.
  # Writes vq/codes.scp.
  steps/train_vq.sh "$data" "$exp"
fi

if ((stage <= 3 && 3 <= stop_stage)); then
  # Stage 3: boundariness.
  # Reads feats/feats.scp or cut_feats/feats.scp, vq/codes.scp.
  # Writes boundariness/boundariness.scp.
  steps/score_boundariness.sh "$data" "$exp"
fi

if ((stage <= 4 && 4 <= stop_stage)); then
  # Stage 4: segmentation.
  # Reads boundariness/boundariness.scp.
  # Writes segmentation/boundaries.scp, kept.scp.
  steps/find_boundaries.sh "$data" "$exp"
fi

if ((stage <= 5 && 5 <= stop_stage)); then
  # Stage 5: clustering.
  # Reads segmentation/boundaries.scp, feats/feats.scp or vq/codes.scp.
  # Writes clustering/segments.scp, classes.scp; classes.txt.
  # Applies any decisions.sqlite to classes.txt, and then also writes review/names.csv.
  steps/cluster.sh "$data" "$exp"
fi

if ((stage <= 6 && 6 <= stop_stage)); then
  # Stage 6: scoring.
  # Reads classes.txt, which lists clustering/segments.scp by class; data/gold.phn, gold.wrd.
  # Writes scores.json; exp/scores.txt.
  steps/score.sh "$data" "$exp"
fi

if ((stage <= 7 && 7 <= stop_stage)); then
  # Stage 7: report and exports.
  # Reads classes.txt, scores.json, feats/feats.scp.
  # Writes exp/report/index.html; exp/export, with ali/SYSTEM/ali.scp.
  steps/make_report.sh "$data" "$exp"
fi

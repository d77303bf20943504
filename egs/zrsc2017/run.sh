#!/usr/bin/env bash
# The Zero Resource Speech Challenge 2017, track 2, in any of its three distributions:
#   ./run.sh --corpus /corpora/zrsc2017 [--languages "mandarin wolof"]
# --vad is the directory or zip file with the VAD files, and --gold the directory with
# mandarin.phn, mandarin.wrd and so on. A run of all five languages writes a tde17 submission to
# exp/submission/<system>; a run of fewer writes their class files to exp/classes/<system>.
# Tested only on small trees of the same layouts, not on the corpora themselves.
#
# A plain ./run.sh continues where the last run ended; --stage N redoes stage N and all later ones.

set -euo pipefail
export SEGMENT_CALLER=${SEGMENT_CALLER:-$PWD}
cd -- "$(dirname -- "$0")"
. ./path.sh
. ./cmd.sh

corpus=
vad=
gold=
languages="english french mandarin german wolof"
systems=words
path_options="corpus vad gold"
word_options="languages"
. utils/parse_options.sh

if [ -z "$corpus" ] || [ -z "$languages" ]; then
  echo "error: give the directory of the challenge's audio with --corpus, and some --languages" >&2
  exit 2
fi
read -r -a names <<<"${languages//,/ }"

# Write each language's corpus directory, and remove class files that may become stale.
for language in "${names[@]}"; do
  segment script local/zrsc.py 2017 "$language" "$corpus" "$vad" "$gold" "$exp/$language/corpus"
done
segment script local/zrsc_submission.py 2017 "$exp" "$systems" ""

# Each language has its own data/LANGUAGE and exp/LANGUAGE.
for language in "${names[@]}"; do
  echo "== $language" >&2

  # Stage 0: data preparation. It always runs, to check the corpus for changes.
  # Reads the corpus; writes data/wav.scp, segments, utt2spk.
  steps/prepare_data.sh "$exp/$language/corpus" "$data/$language" "$exp/$language"

  # The first stage with work to do: that of --stage, or else the first that is missing or stale.
  # Below, each system's files are under exp/SYSTEM.
  stage=$(steps/plan.sh "$data/$language" "$exp/$language")

  if ((stage <= 1 && 1 <= stop_stage)); then
    # Stage 1: features.
    # Reads data/wav.scp, segments.
    # Writes feats/feats.scp, cmvn.scp.
    steps/make_features.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 2 && 2 <= stop_stage)); then
    # Stage 2: vector quantisation, for the systems that use it.
    # Reads feats/feats.scp.
    # Writes vq/codes.scp.
    steps/train_vq.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 3 && 3 <= stop_stage)); then
    # Stage 3: boundariness.
    # Reads feats/feats.scp or cut_feats/feats.scp, vq/codes.scp.
    # Writes boundariness/boundariness.scp.
    steps/score_boundariness.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 4 && 4 <= stop_stage)); then
    # Stage 4: segmentation.
    # Reads boundariness/boundariness.scp.
    # Writes segmentation/boundaries.scp, kept.scp.
    steps/find_boundaries.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 5 && 5 <= stop_stage)); then
    # Stage 5: clustering.
    # Reads segmentation/boundaries.scp, feats/feats.scp or vq/codes.scp.
    # Writes clustering/segments.scp, classes.scp; classes.txt.
  # Applies any decisions.sqlite to classes.txt, and then also writes review/names.csv.
    steps/cluster.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 6 && 6 <= stop_stage)); then
    # Stage 6: scoring.
    # Reads classes.txt, which lists clustering/segments.scp by class; data/gold.phn, gold.wrd.
    # Writes scores.json; exp/scores.txt.
    steps/score.sh "$data/$language" "$exp/$language"
  fi

  if ((stage <= 7 && 7 <= stop_stage)); then
    # Stage 7: report and exports.
    # Reads classes.txt, scores.json, feats/feats.scp.
    # Writes exp/report/index.html; exp/export, with ali/SYSTEM/ali.scp.
    steps/make_report.sh "$data/$language" "$exp/$language"
  fi
done

# Collect the class files for the official tools, if this run has reached stage 5.
completed_languages=
if ((stop_stage >= 5)); then completed_languages=${names[*]}; fi
segment script local/zrsc_submission.py 2017 "$exp" "$systems" "$completed_languages"

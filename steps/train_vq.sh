#!/usr/bin/env bash
# Stage 2: fit a codebook and code each frame, as <exp-dir>/<system>/vq.
#
# usage: steps/train_vq.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step vq "$@"

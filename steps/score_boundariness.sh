#!/usr/bin/env bash
# Stage 3: give each frame its boundariness, as <exp-dir>/<system>/boundariness.
#
# usage: steps/score_boundariness.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step boundariness "$@"

#!/usr/bin/env bash
# Stage 1: compute or import each system's features, as <exp-dir>/<system>/feats.
#
# usage: steps/make_features.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step features "$@"

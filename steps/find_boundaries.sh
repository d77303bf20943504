#!/usr/bin/env bash
# Stage 4: choose boundaries, as <exp-dir>/<system>/segmentation.
#
# usage: steps/find_boundaries.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step segmentation "$@"

#!/usr/bin/env bash
# Stage 5: put segments into classes, as <exp-dir>/<system>/clustering and classes.txt.
# Then apply the recipe's decisions.sqlite, if it has one, as <exp-dir>/<system>/review.
#
# usage: steps/cluster.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step clustering "$@"

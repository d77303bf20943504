#!/usr/bin/env bash
# Stage 6: write each system's scores.json, and print and save the table of all.
#
# usage: steps/score.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step scoring "$@"

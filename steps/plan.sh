#!/usr/bin/env bash
# Log which outputs are stale and why, and print the first stage that has work to do.
#
# usage: steps/plan.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step plan "$@"

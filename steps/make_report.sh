#!/usr/bin/env bash
# Stage 7: write <exp-dir>/report/index.html, and the exports in <exp-dir>/export.
#
# usage: steps/make_report.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step report "$@"

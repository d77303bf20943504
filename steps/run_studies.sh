#!/usr/bin/env bash
# After stage 6: the papers' experiments that the recipe's --studies names, as <exp-dir>/studies.
#
# usage, from a run.sh: steps/run_studies.sh <data-dir> <exp-dir>

set -euo pipefail
if ((${SEGMENT_OPTION_stop_stage:?} >= 6)); then exec segment step studies "$@"; fi

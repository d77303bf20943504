#!/usr/bin/env bash
# Stages 1 to 7 in one process, for a run.sh that does not list them. It skips what is current.
#
# usage: steps/stages.sh [options] <data-dir> <exp-dir>

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step stages "$@"

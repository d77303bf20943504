#!/usr/bin/env bash
# Stage 0: make a Kaldi data directory from a directory of audio or another data directory.
#
# usage: steps/prepare_data.sh [options] <corpus> <data-dir> [<exp-dir>]

set -euo pipefail
if [ -z "${SEGMENT_RUN:-}" ] && [ -f path.sh ]; then . ./path.sh; fi
exec segment step data "$@"

#!/usr/bin/env bash
# Runs the tests in the checkout's environment, which is first made if it is missing. Tests that
# need Kaldi, Slurm or torch are skipped, and say so, where those are absent.
#
# usage: tools/test.sh [arguments of pytest]

set -euo pipefail
segment_root=$(CDPATH='' cd -P -- "$(dirname -- "$0")/.." && pwd)
segment_extras="test"
cd -- "$segment_root"
. tools/environment.sh
exec python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile "$@"

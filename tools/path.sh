# shellcheck shell=bash
# The path.sh of every recipe in the checkout. It uses the checkout's environment; if there is none,
# a segment that is already installed; and otherwise it makes the environment.
if [ -z "${SEGMENT_RUN:-}" ]; then
  segment_root=$(cd -P ./steps/.. && pwd)
  if [ -d "$segment_root/.venv" ] || [[ "$(segment --version 2>/dev/null)" != zrsegment* ]]; then
    . "$segment_root/tools/environment.sh"
  fi
fi
export LC_ALL=C

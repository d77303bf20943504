#!/usr/bin/env bash
# Clones a repository's latest commit, unless the directory exists. An interrupted clone is restarted.
#
# usage: local/clone.sh <url> <directory>

set -euo pipefail
if [ -d "$2" ]; then exit; fi
echo "Cloning $1" >&2
rm -rf "$2.partial"
if ! GIT_TERMINAL_PROMPT=0 git clone --quiet --depth 1 "$1" "$2.partial"; then
  echo "error: cannot clone $1; check the network, or give the path of a clone (see --help)" >&2
  exit 1
fi
mv "$2.partial" "$2"

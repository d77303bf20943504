# shellcheck shell=bash
# Sourced with a checkout's directory in $segment_root: puts its environment .venv on the PATH, and
# first makes that if it is missing, was moved, or is older than setup.py. $segment_extras may name
# extras to install as well.

make_environment() {
  local venv=${segment_root:?}/.venv python expected_state
  local state_file=$venv/installed${segment_extras:+-$segment_extras}
  expected_state="$segment_root $(cksum <"$segment_root/setup.py")"
  if [ -x "$venv/bin/segment" ] && [ "$(cat "$state_file" 2>/dev/null)" = "$expected_state" ]; then return; fi

  if [ "$(cat "$venv/made-in" 2>/dev/null)" != "$segment_root" ] || [ ! -x "$venv/bin/python" ]; then
    for python in python3 python3.13 python3.12 python3.11 python3.10 python ""; do
      if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then break; fi
    done
    if [ -z "$python" ]; then
      echo "error: segment needs Python 3.10 or later on the PATH" >&2
      return 1
    fi
    echo "Making the environment $venv" >&2
    # Only an environment of ours is cleared; one that the user made is added to.
    if [ -f "$venv/made-in" ]; then rm -rf "$venv"; fi
    if ! "$python" -m venv "$venv" >&2; then
      echo "error: $python cannot make an environment; on Debian or Ubuntu, install python3-venv" >&2
      return 1
    fi
    echo "$segment_root" >"$venv/made-in"
  fi
  echo "Installing segment and what it needs" >&2
  (cd "$segment_root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --editable ".${segment_extras:+[$segment_extras]}" >&2) || return 1
  echo "$expected_state" >"$state_file"
  echo "$expected_state" >"$venv/installed"
}

make_environment || exit 1
export PATH=$segment_root/.venv/bin:$PATH

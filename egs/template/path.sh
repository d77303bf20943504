# shellcheck shell=bash
# .bin, steps, utils and local are links into the installation of segment that wrote this recipe.
if [ ! -x .bin/segment ] || [ ! -d steps ]; then
  echo "error: segment is no longer where this recipe was made; relink it with: segment run CORPUS $PWD" >&2
  exit 1
fi
PATH=$(readlink .bin || echo "$PWD/.bin"):$PATH
export PATH LC_ALL=C

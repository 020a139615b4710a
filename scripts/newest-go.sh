#!/bin/sh
# Installs conda-forge's Go for the tests, once, because Go's table changes between releases and
# the distribution's Go is old. Without it, the tests that need it are skipped.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/prof-tests/go

if [ -x "$prefix/bin/go" ] || ! command -v micromamba >/dev/null; then
	exit 0
fi
micromamba create -y -q -p "$prefix" --override-channels -c conda-forge go ||
	echo "cannot install conda-forge's Go: the tests that need it will be skipped" >&2

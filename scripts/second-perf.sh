#!/bin/sh
# Installs conda-forge's perf for the tests, once, so that perf.data is read from two releases.
# Without it, the tests that need it are skipped.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/prof-tests/perf

if [ -x "$prefix/bin/perf" ] || ! command -v micromamba >/dev/null; then
	exit 0
fi
micromamba create -y -q -p "$prefix" --override-channels -c conda-forge linux-perf ||
	echo "cannot install conda-forge's perf: the tests that need it will be skipped" >&2

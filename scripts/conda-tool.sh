#!/bin/sh
# conda-tool.sh PLACE PROGRAM PACKAGE...
# Installs packages of conda-forge's into the tests' cache, once: newer releases than the
# distribution has, or programs that it lacks. Without them, the tests that need them are skipped.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/prof-tests/$1
program=$2
shift 2

if [ -x "$prefix/bin/$program" ] || ! command -v micromamba >/dev/null; then
	exit 0
fi
micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" ||
	echo "cannot install conda-forge's $program: what needs it will be skipped" >&2

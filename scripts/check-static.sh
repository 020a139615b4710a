#!/bin/sh
# Fails unless the given program runs with no loader and no shared library.
# Asking for it is not enough: with some options musl-gcc links dynamically and says nothing.
set -eu

headers=$(LC_ALL=C readelf --program-headers --dynamic "$1")
if echo "$headers" | grep -E 'INTERP|NEEDED' >&2; then
	echo "$1 is not static" >&2
	exit 1
fi

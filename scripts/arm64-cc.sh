#!/bin/sh
# Compiles and links for arm64, static against the musl in `make build/arm64/sysroot`.
# It is clang because Debian's cross compilers cannot be installed beside gcc-multilib.
set -eu

sysroot=${ARM64_SYSROOT:-$(dirname "$0")/../build/arm64/sysroot}
exec clang --target=aarch64-linux-musl --sysroot="$sysroot" -isystem "$sysroot/include" \
	-B "$sysroot/lib" -L "$sysroot/lib" -static -fuse-ld=lld -Qunused-arguments "$@"

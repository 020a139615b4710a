#!/bin/sh
# arm64-sysroot.sh DIRECTORY
# Fills DIRECTORY with arm64's musl, zlib, libgcc and kernel headers, from Debian 12's packages.
set -eu

unpack() {
	"$(dirname "$0")/unpack-package.sh" arm64 "$1"
}

musl=$(unpack musl-dev)/usr
zlib=$(unpack zlib1g-dev)/usr
linux=$(unpack linux-libc-dev)/usr/include
gcc=$(unpack libgcc-12-dev)/usr/lib/gcc/aarch64-linux-gnu/12

mkdir -p "$1/include" "$1/lib"
cp -RL "$musl"/include/aarch64-linux-musl/* "$zlib"/include/*.h "$linux/linux" \
	"$linux/asm-generic" "$linux/aarch64-linux-gnu/asm" "$1/include"
cp "$musl"/lib/aarch64-linux-musl/*.[ao] "$zlib/lib/aarch64-linux-gnu/libz.a" "$gcc"/crt*.o \
	"$gcc"/libgcc*.a "$1/lib"

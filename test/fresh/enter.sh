#!/bin/sh
# enter.sh ROOT COMMAND
# Runs a shell command in ROOT with a bare environment. The mounts are in a namespace of their
# own, and end with it. It is pivot_root because runc and setns do not work under chroot.
set -eu

if [ "${1-}" != --unshared ]; then
	exec unshare --mount --propagation private "$0" --unshared "$@"
fi
mount --bind "$2" "$2"
cd "$2"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs -o mode=755 tmpfs run
# prof reads a runtime's files as process 1 sees them, so the tests' files have one path for both.
shared=$PWD/tmp
mkdir -p ".$shared"
mount --bind tmp ".$shared"
pivot_root . mnt
cd /
umount --lazy /mnt
exec env -i HOME=/root LANG=C.UTF-8 TMPDIR="$shared" \
	PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
	NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt \
	http_proxy="${http_proxy-}" https_proxy="${https_proxy-}" /bin/sh -ec "$3"

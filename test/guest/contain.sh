#!/bin/sh
# contain NAME ARG...
# Runs /app of the image /images/NAME as a container in the cgroup NAME, and leaves the inodes of
# its namespaces in NAME.cgroup and NAME.pid. Its files and its cgroup go when it ends.
# $WRAPPER is a command that runs between the cgroup and the other namespaces.
set -eu

name=$1
if [ $$ = 1 ]; then
	shift
	for kind in cgroup pid; do
		stat -L -c %i "/proc/self/ns/$kind" >"$name.$kind"
	done
	mount -t tmpfs image /root
	cd /root
	cp -a "/images/$name/." .
	mkdir dev
	mknod dev/zero c 1 5
	# The initramfs cannot be left with pivot_root.
	mount --move . /
	exec chroot . /app "$@"
fi

hierarchies=$(awk '$3 ~ /^cgroup/ { print $2 }' /proc/mounts)
for hierarchy in $hierarchies; do
	mkdir "$hierarchy/$name"
done
(
	for hierarchy in $hierarchies; do
		echo 0 >"$hierarchy/$name/cgroup.procs"
	done
	exec ${WRAPPER:-} unshare -m -p -f "$0" "$@"
)
for hierarchy in $hierarchies; do
	rmdir "$hierarchy/$name"
done

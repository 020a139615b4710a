#!/bin/sh
# engine_host.sh SCRATCH PACKAGE_DIRECTORY...
# Run in a new mount namespace, it makes unpacked packages appear installed there, and keeps what
# an engine writes to the usual places off the machine. It then waits at a gate.
set -eu

scratch=$1
shift

# Prints DIRECTORY of each package that has one, and then the machine's, as overlayfs wants them.
layers() {
	directory=$1
	shift
	for package in "$@"; do
		if [ -d "$package$directory" ]; then
			printf '%s:' "$package$directory"
		fi
	done
	echo "$directory"
}

for directory in /usr /etc; do
	mkdir -p "$scratch/upper$directory" "$scratch/work$directory"
	mount -t overlay overlay "$directory" -o "lowerdir=$(layers "$directory" "$@")" \
		-o "upperdir=$scratch/upper$directory,workdir=$scratch/work$directory"
done
for directory in /run /var/lib /var/cache /var/log /dev/shm /opt; do
	mount -t tmpfs tmpfs "$directory"
done
echo ready
read -r _ || true

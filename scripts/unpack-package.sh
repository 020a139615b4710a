#!/bin/bash
# unpack-package.sh ARCH PACKAGE [PATTERN...]
# Downloads a package of any architecture from this machine's apt sources and unpacks it, or the
# files of it that match, once. Prints the directory. Nothing is installed, and no root is needed.
# A PACKAGE that ends in / is a meta-package, and stands for its first dependency.
# The status is 3 if the sources have no such package.
set -euo pipefail

arch=$1
package=${2%/}
is_meta=${2#"$package"}
shift 2
cache=${PROF_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/prof-tests}/$arch
target=$cache/$package

# Lists of our own, so that the machine's apt need not learn of another architecture.
options=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Languages=none
	-o "Dir::State::lists=$cache/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$cache/apt"
	-o "APT::Sandbox::User=$(id -un)")

update_lists() {
	mkdir -p "$cache/lists/partial" "$cache/apt"
	if [ -z "$(find "$cache" -maxdepth 1 -name updated -mmin -60)" ]; then
		# One unreachable source fails the update, although the others may have all that is needed.
		apt-get "${options[@]}" -qq update || echo "apt-get update failed for $arch"
		touch "$cache/updated"
	fi
}

unpack() {
	local record
	(flock 8 && update_lists) 8>"$cache/lists.lock"
	record=$(apt-cache "${options[@]}" --no-all-versions show "$package") || true
	if [ -z "$record" ]; then
		echo "apt's sources have no $package for $arch"
		exit 3
	fi
	if [ -n "$is_meta" ]; then
		package=$(echo "$record" | awk '/^Depends:/ { print $2 }')
	fi
	work=$(mktemp -d "$cache/unpacking.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	mkdir "$work/files"
	(cd "$work" && apt-get "${options[@]}" -qq download "$package")
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -x -C "$work/files" --wildcards "$@"
	mv "$work/files" "$target"
}

mkdir -p "$cache"
exec 9>"$target.lock"
flock 9
if [ ! -d "$target" ]; then
	unpack "$@" >&2
fi
echo "$target"

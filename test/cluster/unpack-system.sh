#!/bin/bash
# unpack-system.sh DIRECTORY PACKAGE...
# Unpacks the packages and all that they depend on into a new DIRECTORY, from this machine's apt
# sources. None of their scripts runs, so no root is needed.
set -euo pipefail

target=$1
shift
mkdir -p "$(dirname "$target")"
work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$work"/root/usr/{bin,sbin,lib,lib64}
ln -s usr/{bin,sbin,lib,lib64} "$work/root"

# With an empty status, apt takes nothing for installed.
apt=(apt-get -qq -o Dir::State::status=/dev/null -o "Dir::State::lists=$work/lists"
	-o "Dir::Cache=$work" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update || echo "some of apt's sources did not answer" >&2
"${apt[@]}" install --download-only --no-install-recommends "$@"
for package in "$work"/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$work/root"
done
mv "$work/root" "$target"

#!/bin/sh
# packages.sh check PURPOSE...    names the packages of packages.txt that are missing, and fails
# packages.sh install PURPOSE...  installs them with apt
set -eu

list=$(dirname "$0")/packages.txt
PATH=$PATH:/usr/sbin:/sbin

is_present() {
	case $1 in
	/*)
		for file in $1; do
			[ -e "$file" ] && return 0
		done
		return 1
		;;
	*) command -v "$1" >/dev/null ;;
	esac
}

missing_packages() {
	while read -r purpose package sign; do
		for wanted in "$@"; do
			if [ "$purpose" = "$wanted" ] && ! is_present "$sign"; then
				printf '%s ' "$package"
			fi
		done
	done <"$list"
}

# Of NAME|NAME..., the first that apt knows; else the last, for apt to complain about.
known_name() {
	for name in $(echo "$1" | tr '|' ' '); do
		apt-cache show "$name" 2>/dev/null | grep -q '^Package:' && break
	done
	echo "$name"
}

apt_get() {
	set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
	if [ "$(id -u)" -ne 0 ]; then
		set -- sudo "$@"
	fi
	"$@"
}

install_packages() {
	if ! command -v apt-get >/dev/null; then
		echo "There is no apt here. Install what Debian calls: $*" >&2
		exit 1
	fi
	# One unreachable source fails the update, although the others may have all that is needed.
	apt_get update || echo "apt-get update failed; using the lists that are here" >&2
	for package in "$@"; do
		shift
		set -- "$@" "$(known_name "$package")"
	done
	apt_get install -y --no-install-recommends "$@"
}

action=${1-}
if [ $# -lt 2 ] || { [ "$action" != check ] && [ "$action" != install ]; }; then
	echo "usage: $0 check|install PURPOSE..." >&2
	exit 2
fi
shift
missing=$(missing_packages "$@")
if [ -z "$missing" ]; then
	exit 0
elif [ "$action" = check ]; then
	echo "Packages are missing. Install them with: sudo apt-get install ${missing% }" >&2
	exit 1
fi
# shellcheck disable=SC2086 # One word for each package.
install_packages $missing

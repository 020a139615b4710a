#!/bin/bash
# run.sh ROOT [STEP...]
# Makes a minimal Debian in ROOT, and does there what a new user would. Run it as root from the
# top of the checkout, after `make dist`. What is cloned is the last commit. ROOT is kept.
set -euo pipefail

root=$(realpath -m "$1")
shift

inside() {
	test/fresh/enter.sh "$root" "$1"
}

# The mirror, the proxy and the certificates are this machine's.
bootstrap() {
	local suite mirror
	if [ -e "$root" ]; then
		echo "$root exists; remove it, or name another with FRESH_ROOT" >&2
		exit 1
	fi
	suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016 # apt expands it.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite")
	unshare --mount debootstrap --variant=minbase --include=make,git,ca-certificates \
		"$suite" "$root" "${mirror%%$'\n'*}"
}

configure() {
	apt-config dump | sed -n '/^Acquire::\(http\|Check-\)/p' >"$root/etc/apt/apt.conf.d/90outer"
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # Start no daemon.
	chmod +x "$root/usr/sbin/policy-rc.d"
	cp /etc/hosts "$root/etc"
	cp -rL /usr/local/share/ca-certificates "$root/usr/local/share"
	inside update-ca-certificates
}

# shellcheck disable=SC2016 # The inner shell expands it.
names_a_hot_function() {
	inside "cd /tmp; test \$(command -v prof) = $1; prof --version"
	inside 'cd /tmp; prof -o out perl -e "\$sum += \$_ for 1 .. 2e7"; prof report out >report'
	grep -m1 'perl .*\[\.\] Perl_' "$root/tmp/report"
}

from_deb() {
	cp "build/dist/prof_$(cat VERSION)_$(dpkg --print-architecture).deb" "$root/tmp/prof.deb"
	inside 'dpkg --install /tmp/prof.deb'
	names_a_hot_function /usr/bin/prof
	inside 'dpkg --purge prof; ! command -v prof'
}

clone() {
	rm -rf "$root/srv/prof.git" "$root/root/prof"
	git clone -q --bare "file://$PWD" "$root/srv/prof.git"
	inside 'git clone -q file:///srv/prof.git /root/prof'
}

make_run() {
	inside 'cd /root/prof; make run >/tmp/run.log'
	grep Overhead "$root/tmp/run.log"
}

from_clone() {
	inside 'cd /root/prof; make -s install; mv /root/prof /root/away'
	names_a_hot_function /usr/local/bin/prof
	inside 'mv /root/away /root/prof; cd /root/prof; make -s uninstall; ! command -v prof'
}

# Everything of `make test` but the long suite, whose tests are only collected.
make_test() {
	inside 'cd /root/prof; PYTEST_ADDOPTS="--collect-only -qq" make test; build/unit'
}

# Both builds are inside: this machine may have other versions of zlib and the kernel's headers.
same_bytes() {
	inside "cd /root/prof; make -s -j$(nproc) dist"
	inside "umask 077; git clone -q /root/prof /srv/again; make -s -j$(nproc) -C /srv/again dist"
	inside 'cd /srv/again/build/dist; sha256sum --check /root/prof/build/dist/SHA256SUMS'
	inside 'rm -rf /srv/again'
}

for scheme in http https; do
	eval "$(apt-config shell "${scheme}_proxy" "Acquire::$scheme::Proxy")"
	export "${scheme}_proxy"
done
if [ $# -eq 0 ]; then
	set -- bootstrap configure from_deb clone make_run from_clone make_test same_bytes
fi
for step in "$@"; do
	echo "== $step"
	"$step"
done
echo "All passed. For the whole suite: test/fresh/enter.sh $root 'cd /root/prof; make test'"

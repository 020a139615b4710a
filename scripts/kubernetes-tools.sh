#!/bin/sh
# Installs conda-forge's kube-apiserver, kubectl and etcd for the tests, once. Without them, the
# tests that need them are skipped.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/prof-tests/kubernetes

if [ -x "$prefix/bin/kube-apiserver" ] || ! command -v micromamba >/dev/null; then
	exit 0
fi
micromamba create -y -q -p "$prefix" --override-channels -c conda-forge \
	kubernetes-server kubernetes-client etcd ||
	echo "cannot install conda-forge's Kubernetes: the tests that need it will be skipped" >&2

#!/bin/sh
# mixed.sh SECONDS: keeps g++, python3 and node busy together. Fails if one of them stops early.
set -eu

cat >mixed.cc <<'END'
#include <map>
#include <regex>
int count(const std::map<int, std::string> &texts) { return std::regex_match(texts.at(0), std::regex("a+")); }
END

timeout "$1" sh -ec 'while :; do g++ -O2 -S -o mixed.s mixed.cc; done' &
compiler=$!
timeout "$1" /usr/bin/python3 -c '
import json
while True:
    sorted(json.loads(json.dumps({str(i): [i] * 5 for i in range(2000)})))' &
python=$!
timeout "$1" node -e '
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (;;) JSON.parse(JSON.stringify(Array.from({length: 2000}, (_, i) => ({n: fib(i % 12)}))));' &
node=$!

timed_out=124
for job in "$compiler" "$python" "$node"; do
	status=0
	wait "$job" || status=$?
	[ "$status" -eq "$timed_out" ]
done

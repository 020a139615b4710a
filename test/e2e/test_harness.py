"""The check that keeps a recording of the whole machine away from other tests."""

import shlex

import pytest

from harness.alone import check_command


@pytest.mark.parametrize("line", [
    "prof -a true", "prof record -d 1", "prof -o out", "prof top --stdio", "prof -C 0 true",
    "prof --container=web", "prof latency -x file function", "unshare --pid /prof -a",
    "sh -c 'cd /; prof -d 5 | cat'", "/build/seams/old_kernel record -a", "/storm 5000 /spin"])
def test_command_needs_the_marker(line):
    with pytest.raises(AssertionError, match="mark the test"):
        check_command(shlex.split(line))


@pytest.mark.parametrize("line", [
    "prof -p 1", "prof -a -G web", "prof -o out ls -a", "prof top -p1", "prof record --help",
    "prof report --container web", "prof latency -x file function file", "strip /prof",
    "prof --verison", """sh -c '"$@" -p $!' sh /prof record"""])
def test_command_may_have_company(line):
    check_command(shlex.split(line))

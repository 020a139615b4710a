"""prof runs inside a container with default settings, and the test does what it advises."""

import re

import pytest

pytestmark = [pytest.mark.engine, pytest.mark.unprivileged]

OPTION = re.compile(r"(--cap-add|--user|--security-opt) ([\w=]+)")
ENGINE_FAILED = 125
USERS = ["0", "1000"]


@pytest.fixture
def image(engine, prof, spin_files, busybox):
    return engine.add_image({**spin_files, "/prof": prof.path, "/bin/sh": busybox})


def follow_advice(engine, image, user, script, complaint_in):
    """Adds the first option of each complaint that the engine takes. Gives the options in the end,
    and the result with them."""
    def attempt(options):
        return engine.run("--user", user, "--workdir=/dev/shm", *options, image, "sh", "-c", script)

    options = []
    result = attempt(options)
    while complaint := complaint_in(result):
        for advice in OPTION.findall(complaint):
            assert advice[1] not in options, f"it has that already: {complaint}"
            result = attempt([*options, *advice])
            if result.returncode != ENGINE_FAILED:
                options += advice
                break
        else:
            pytest.fail(f"nothing can be followed: {complaint}")
    return options, result


@pytest.mark.parametrize("user", USERS)
def test_the_refusal_leads_to_samples(engine, image, user):
    options, result = follow_advice(
        engine, image, user, "/prof --sampler perf -o out /spin 300 && /prof report out",
        lambda result: result.returncode and result.stderr)

    assert "SYS_ADMIN" in options and "--security-opt" not in options
    assert re.search(r"\[\.\] hot$", result.stdout, re.M), result.stdout


@pytest.mark.parametrize("user", USERS)
def test_check_leads_to_whole_cpus(engine, image, user):
    def lack_in(result):
        found = re.search(r"^no  (sampling|whole CPUs) .*", result.stdout, re.M)
        return found and found[0]

    options, result = follow_advice(engine, image, user, "/prof check", lack_in)

    assert "SYS_ADMIN" in options and "--security-opt" not in options
    assert "ok  whole CPUs\n" in result.stdout and "ok  kernel samples\n" in result.stdout

"""deploy/prof.service as shipped, under Debian's systemd."""

import contextlib

import pytest

from harness.build import ROOT, make
from harness.process import Processes
from harness.system import System, eventually

pytestmark = pytest.mark.cluster

HOST = "web-1"
SORT = "cgroup,comm,dso,sym"
# A store on the guest's loopback, which keeps the head and the body of its last request.
START_STORE = r"""
cat >/run/store.sh <<'END'
: >/run/head
while read -r name value && [ -n "$value" ]; do
    echo "$name $value" >>/run/head
    [ "$name" != Content-Length: ] || length=${value%?}
done
head -c "$length" >/run/body
printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'
END
cd /run/systemd/system
printf '[Socket]\nListenStream=127.0.0.1:4040\nAccept=yes\n' >store.socket
printf '[Service]\nExecStart=/bin/sh /run/store.sh\nStandardInput=socket\n' >store@.service
systemctl daemon-reload
systemctl start store.socket
"""


@pytest.fixture(scope="module")
def system(tmp_path_factory, workload):
    files = {"/usr/local/bin/prof": make("prof"), "/usr/bin/spin": workload("spin", "-static"),
             "/etc/systemd/system/prof.service": ROOT / "deploy/prof.service"}
    with contextlib.ExitStack() as cleanup:
        booted = System(Processes(tmp_path_factory.mktemp("system"), cleanup), HOST, files)
        booted.run("""
            systemd-run --unit billing -p CPUQuota=25% -p DynamicUser=yes spin 3600000
            systemctl enable --now prof""")
        yield booted


def recordings(system):
    return system.run(f"ls /var/lib/prof/{HOST}-*.prof || true").split()


def fetch(system, path, prof, directory):
    (directory / "fetched").write_bytes(system.output(f"cat {path}"))
    return prof.report("fetched", sort=SORT)


def state_of(system):
    return system.run("systemctl show prof -p ActiveState -p NRestarts -p Result").split()


def test_it_records_and_rotates(system, prof, tmp_path):
    eventually(lambda: len(recordings(system)) > 1, "a second recording has begun")

    report = fetch(system, recordings(system)[0], prof, tmp_path)

    assert report.recording["complete"] and report.recording["host"] == HOST
    assert report.samples(cgroup="/system.slice/billing.service", sym="hot")
    assert any(not name.startswith("0x") for name in report.counts(dso="[kernel.kallsyms]"))
    assert system.run("stat -c %a /var/lib/prof") == "700"
    assert sorted(state_of(system)) == ["ActiveState=active", "NRestarts=0", "Result=success"]


def test_stopping_closes_the_recording(system, prof, tmp_path):
    eventually(lambda: recordings(system), "it records")

    system.run("systemctl stop prof")

    assert fetch(system, recordings(system)[-1], prof, tmp_path).recording["complete"]
    assert {"ActiveState=inactive", "Result=success"} < set(state_of(system))
    assert "samples" in system.run("journalctl --sync; journalctl --identifier prof")


def test_it_pushes_with_the_settings_in_etc_default(system, prof, tmp_path):
    before = recordings(system)
    system.run(START_STORE + """
        mkdir -p /etc/default
        echo token >/etc/prof-push.auth
        echo PROF_PUSH_URL=http://127.0.0.1:4040 >/etc/default/prof
        echo PROF_PUSH_AUTH_FILE=/etc/prof-push.auth >>/etc/default/prof
        systemctl restart prof""")
    eventually(lambda: recordings(system) != before and
               fetch(system, recordings(system)[-1], prof, tmp_path).samples(sym="hot"),
               "it has samples")

    system.run("systemctl stop prof; rm /etc/default/prof")

    head = system.run("cat /run/head")
    assert head.startswith("POST /ingest?") and "Authorization: Bearer token" in head
    assert fetch(system, "/run/body", prof, tmp_path).samples(sym="hot")
    assert "dropped 0; periods missed 0" in system.run("journalctl --sync; journalctl -t prof")


def test_it_runs_from_usr_bin_and_comes_back_after_a_kill(system):
    system.run("systemctl stop prof; mv /usr/local/bin/prof /usr/bin")
    before = recordings(system)
    system.run("systemctl start prof")
    eventually(lambda: recordings(system) != before, "it records")

    system.run("systemctl kill --signal KILL --kill-whom main prof")

    killed = recordings(system)
    eventually(lambda: "NRestarts=1" in state_of(system), "systemd has restarted it")
    eventually(lambda: recordings(system) != killed, "it records again")
    assert recordings(system)[:len(killed)] == killed

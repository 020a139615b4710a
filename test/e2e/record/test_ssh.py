"""A recording streamed through OpenSSH's client and server, on loopback."""

import socket
import subprocess

import pytest

from harness.build import need
from harness.process import TIMEOUT, wait_until

pytestmark = pytest.mark.root

# sshd insists on /run/sshd, which it gets in a mount namespace of its own.
SERVE = "mount -t tmpfs none /run && mkdir /run/sshd && exec /usr/sbin/sshd -i -f sshd.conf -E log"


@pytest.fixture
def ssh(processes, cleanup, tmp_path):
    """Runs one remote command. The test holds the port, and hands sshd the connection."""
    need("/usr/sbin/sshd")
    for key in ("host", "user"):
        processes.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (tmp_path / "known").write_text("node " + (tmp_path / "host.pub").read_text())
    (tmp_path / "sshd.conf").write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\n"
        f"AuthenticationMethods publickey\nPermitUserRC no\nSetEnv HOME={tmp_path}\n")

    def start(*argv, **streams):
        child = cleanup.enter_context(subprocess.Popen(argv, cwd=tmp_path, **streams))
        cleanup.callback(child.kill)
        return child

    def connect(command):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(TIMEOUT)
            client = start("ssh", "-F", "none", "-i", "user", "-p", str(listener.getsockname()[1]),
                           "-oBatchMode=yes", "-oIdentityAgent=none", "-oHostKeyAlias=node",
                           "-oUserKnownHostsFile=known", "127.0.0.1", command,
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            with listener.accept()[0] as connection:
                start("unshare", "--mount", "sh", "-c", SERVE, stdin=connection, stdout=connection)
        return client

    return connect


def test_a_report_reads_the_stream(prof, ssh, workload):
    client = ssh(f"{prof.path} -o - {workload('spin')} 300")
    report = subprocess.run([prof.path, "report", "--json", "-"], stdin=client.stdout,
                            capture_output=True, text=True, timeout=TIMEOUT, check=True)
    assert client.wait(TIMEOUT) == 0
    assert '"complete": true' in report.stdout and '"sym": "hot"' in report.stdout


@pytest.mark.parametrize("leave", [lambda client: client.stdout.close(), subprocess.Popen.kill],
                         ids=["reader", "connection"])
def test_the_recorder_stops_when_the_other_end_goes(prof, processes, ssh, tmp_path, leave):
    target = processes.start("cat")
    status = tmp_path / "status"
    client = ssh(f"{prof.path} -p {target.pid} -o -; echo $? > {status}")
    assert client.stdout.read(4) == b"\x89PRF"
    leave(client)
    wait_until(lambda: status.exists() and status.read_text(), "the recorder has ended")
    assert status.read_text() == "0\n" and target.is_running()

"""Whether a program sees tracefs, whatever the machine has mounted."""

import os

HOST_PID_NAMESPACE = "pid:[4026531836]"
MOUNT = "mount -t tracefs nodev /sys/kernel/tracing"
UNMOUNT = "umount -a -l -t tracefs,debugfs"


def can_use_tracepoints() -> bool:
    """They give the ids of the host's pid namespace, so prof uses them only there."""
    return os.readlink("/proc/self/ns/pid") == HOST_PID_NAMESPACE


def seeing_tracefs(is_mounted: bool) -> list[str]:
    """Goes before a command, and gives it a mount namespace of its own."""
    script = f'{UNMOUNT}; {MOUNT if is_mounted else "true"} && exec "$@"'
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]

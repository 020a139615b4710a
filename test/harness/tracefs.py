"""Whether a program sees tracefs, whatever the machine has mounted."""

MOUNT = "mount -t tracefs nodev /sys/kernel/tracing"
UNMOUNT = "umount -a -l -t tracefs,debugfs"


def seeing_tracefs(is_mounted: bool) -> list[str]:
    """Goes before a command, and gives it a mount namespace of its own."""
    script = f'{UNMOUNT}; {MOUNT if is_mounted else "true"} && exec "$@"'
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]

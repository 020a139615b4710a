#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: runs /script, and sends back its output, its status and /out.
export PATH=/bin HOME=/root

echo "--- booted ---"
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /root /tmp /out
chmod 1777 /tmp /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev

(cd /out && sh -e /script) </dev/null >/output 2>&1
echo $? >/status

# The console is the only serial port on arm64, so the kernel must not write between these lines.
dmesg -n 1
echo "--- results ---"
tar -cz -C / output status out 2>/dev/null | base64
echo "--- end ---"
# Setting the terminal's modes waits until all has been sent.
stty -echo
poweroff -f

#!/busybox sh
# The guest's first process. It puts scratch space over the host's files, which are read-only,
# and hands over to systemd with none of the host's units.
set -e
. /settings

/busybox mkdir /bin /proc /host /new
/busybox --install -s /bin
mount -t proc proc /proc
for module in $modules; do insmod "/$module.ko"; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount --bind /host /new
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t securityfs security /new/sys/kernel/security
mount -t devtmpfs dev /new/dev
# Idmapped mounts of a tmpfs came only with Linux 6.3.
mount -t ext4 -o nobarrier /new/dev/vda /new/var/tmp
chmod 1777 /new/var/tmp
mount -t tmpfs tmp /new/tmp
mount -t tmpfs -o mode=755 run /new/run
# These may lie beneath what was just covered.
for folder in "$checkout" "$build"; do
    mkdir -p "/new$folder"
    mount --bind "/host$folder" "/new$folder"
done
ip link set lo up
# With 127.0.0.1 alone, glibc finds no IPv4 address for localhost.
ip address add 127.0.0.2/8 dev lo

mkdir -p /new/run/guest/units
cp /busybox /overlay.ko /new/run/guest
cp "/new$checkout"/tests/vm/units/* /new/run/guest/units
printf '%s\n' "$command" 'echo $? >/dev/ttyS1' 'exec /run/guest/busybox reboot -f' \
    >/new/run/guest/tests.sh
umount /proc
export SYSTEMD_UNIT_PATH=/run/guest/units SYSTEMD_GENERATOR_PATH=/run/guest/none
export SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/guest/none
exec switch_root /new /lib/systemd/systemd --unit=tests.service --show-status=no --log-level=crit

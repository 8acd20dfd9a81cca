#!/usr/bin/env bash
# Becomes the system's systemd, as the first process of a pid namespace inside a test host. It sees
# none of the machine's units or devices, and cannot change the kernel's settings.
set -euo pipefail
if (($$ != 1)) || [[ ! -d /run/host ]]; then
  echo 'boot.sh mounts over system directories: only a test host may run it' >&2
  exit 2
fi
disk=/var/lib/boot
units=$(realpath /lib/systemd/system)

if [[ ! -d $disk ]]; then
  mkdir -p $disk/{units,etc,local/bin,local/lib}
  cp -r "$units"/{user@.service,user-runtime-dir@.service,user.slice,dbus.socket,dbus.service} $disk/units/
  for target in sysinit basic sockets network-online shutdown; do
    printf '[Unit]\nDefaultDependencies=no\n' >$disk/units/$target.target
  done
  printf '[Unit]\nWants=dbus.service systemd-logind.service\n' >$disk/units/multi-user.target
  printf '[Unit]\nAfter=dbus.socket\n[Service]\nType=notify\nExecStart=/lib/systemd/systemd-logind\n' \
    >$disk/units/systemd-logind.service
  tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
  hostname >/etc/hostname
fi

mount --bind $disk/units "$units"
mount --bind $disk/etc /etc/systemd/system
mount --bind $disk/local /usr/local
for dir in /lib/systemd/system-generators /run; do mount -t tmpfs -o mode=755 tmpfs $dir; done
if [[ ${1-} == limits ]] && grep -q :memory: /proc/self/cgroup; then
  # A controller that the machine has in cgroups v1 is missing from v2.
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  mkdir /sys/fs/cgroup/{unified,memory,cpu,cpuacct}
  mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
  for name in memory cpu cpuacct; do
    mount -t cgroup -o "$(grep -E "[:,]$name[:,]" /proc/self/cgroup | cut -d: -f2)" cgroup /sys/fs/cgroup/$name
  done
else
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
fi
mount --bind -o ro /proc/sys /proc/sys

mount -t tmpfs -o mode=755 tmpfs /dev
for device in null:3 zero:5 full:7 random:8 urandom:9 console:3; do mknod -m 666 "/dev/${device%:*}" c 1 "${device#*:}"; done
mkdir /dev/{shm,pts}

exec env -i container=baton-test setpriv --bounding-set=-sys_boot,-sys_time,-sys_module,-sys_rawio,-mknod,-syslog \
  /lib/systemd/systemd --system --unit=multi-user.target

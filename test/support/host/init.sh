#!/usr/bin/env bash
# usage: init.sh HOSTNAME WORD
# A test host's first process. It prints WORD when the host is ready. When it exits, the kernel
# kills every other process of the host.
set -euo pipefail
if (($$ != 1)); then
  echo 'init.sh mounts over system directories: only keep.sh may run it' >&2
  exit 2
fi

hierarchies=$(grep -E '^\S+ /sys/fs/cgroup\S* cgroup2? ' /proc/mounts)
for dir in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs "$dir"; done
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
# Mounted anew, each hierarchy has this host's own cgroup as its root.
while read -r _ dir type options _; do
  mkdir -p "$dir"
  mount -t "$type" -o "$options" "$type" "$dir"
done <<<"$hierarchies"

mkdir -p /run/host/{etc,work}
mount -t overlay -o lowerdir=/etc,upperdir=/run/host/etc,workdir=/run/host/work overlay /etc
rm -f /etc/hosts /etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo "$1" >/proc/sys/kernel/hostname
ip link set lo up

# These settings are the whole machine's.
for dir in /proc/sys/{kernel,vm,fs}; do mount --bind -o ro "$dir" "$dir"; done
# A kubelet sets these unless they already have its values.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=$(mktemp -p /run/host)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

echo "$2"
read -r _ || true

#!/usr/bin/env bash
# usage: node.sh DIR
# Gives a test host its own /usr, /opt and /tmp, because a kubelet and its pods create files there, and installs what
# kubeadm's packages would. DIR is the host's directory, which stays shared with the test.
set -euo pipefail
if [[ ! -d /run/host ]]; then
  echo 'node.sh mounts over system directories: only a test host may run it' >&2
  exit 2
fi

mkdir -p /run/host/{usr,usr-work,shared}
mount -t overlay -o lowerdir=/usr,upperdir=/run/host/usr,workdir=/run/host/usr-work overlay /usr
install "$(dirname "$0")/systemctl.sh" /usr/local/bin/systemctl

mount --bind "$1" /run/host/shared
for dir in /opt /tmp; do mount -t tmpfs tmpfs $dir; done
mkdir -p "$1" /opt/cni
mount --bind /run/host/shared "$1"
ln -s /usr/lib/cni /opt/cni/bin
rm -rf /etc/kubernetes
mkdir -p /etc/kubernetes/manifests

# systemd does this at boot. The host's mounts are private until now, so nothing spreads to the machine.
mount --make-rshared /

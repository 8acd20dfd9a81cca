#!/usr/bin/env bash
# Stands in for systemctl on a node, where it knows one unit. It starts the kubelet with the arguments of kubeadm's
# drop-in. Unlike systemd it never restarts the kubelet, so a test notices a kubelet that has ended.
set -euo pipefail
pidFile=/run/kubelet.pid

isRunning() { [[ -e $pidFile ]] && kill -0 "$(<$pidFile)" 2>/dev/null; }

stop() {
  isRunning || return 0
  kill "$(<$pidFile)"
  while isRunning; do sleep 0.1; done
}

start() {
  ! isRunning || return 0
  source /var/lib/kubelet/kubeadm-flags.env
  source /etc/default/kubelet
  setsid kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
    --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
    $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS </dev/null >>/run/host/shared/kubelet.log 2>&1 &
  echo $! >$pidFile
}

case "$*" in
  daemon-reload | 'status kubelet' | 'is-enabled kubelet') ;;
  'is-active kubelet') isRunning && echo active ;;
  'start kubelet') start ;;
  'stop kubelet') stop ;;
  'restart kubelet') stop && start ;;
  *)
    echo "Unit ${2-} could not be found."
    exit 4
    ;;
esac

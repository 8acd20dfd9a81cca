#!/usr/bin/env bash
# usage: keep.sh DIR HOSTNAME CGROUP...
# Keeps a test host until standard input closes, and then removes it. So a host also goes when
# the test that made it is killed.
set -euo pipefail
dir=$1 name=$2
shift 2
cgroups=("$@")

remove() {
  rm -rf "$dir"
  for cgroup in "${cgroups[@]}"; do
    # A cgroup is busy until the kernel has finished with its last process.
    for _ in {1..100}; do
      [[ -d $cgroup ]] || continue 2
      find "$cgroup" -depth -type d -delete 2>/dev/null || sleep 0.1
    done
    echo "could not remove $cgroup" >&2
    failed=1
  done
  [[ -z ${failed-} ]] || exit 1
}
trap remove EXIT
trap '' PIPE

for cgroup in "${cgroups[@]}"; do
  mkdir "$cgroup"
  # A new cpuset takes no process until it has CPUs and memory.
  for file in cpuset.cpus cpuset.mems; do
    [[ ! -e $cgroup/$file ]] || cat "$cgroup/../$file" >"$cgroup/$file"
  done
done

(
  for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  exec unshare --mount --cgroup --pid --net --uts --ipc --fork --kill-child --mount-proc \
    bash "$(dirname "$0")/init.sh" "$name" "$BASHPID"
)

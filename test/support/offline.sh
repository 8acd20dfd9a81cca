#!/bin/sh
# Runs a command in a network namespace with loopback alone. dumbpipe calls its makers' relays if it can.
set -e
PATH=$PATH:/usr/sbin:/sbin
if [ "$(id -u)" = 0 ]; then
  user= drop=
else
  user='--user --map-current-user --keep-caps' drop='setpriv --inh-caps=-all --ambient-caps=-all --'
fi
exec unshare $user --net sh -c 'ip link set lo up && exec "$@"' offline $drop "$@"

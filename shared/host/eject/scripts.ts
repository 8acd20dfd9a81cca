import { type Limits, limitSettings } from '../../system/runner/limits.ts';
import { shellWord } from '../../system/shell.ts';
import { usesSystemManager } from '../../system/systemd.ts';
import type { ClusterRecord } from '../record.ts';
import type { PlainUnit } from './units.ts';

/** The script runs itself again in a scope of systemd's. It stays the same process, and systemd expands no argument. */
function underLimits(limits: Limits | undefined): string {
  if (!limits) return '';
  const scope = usesSystemManager()
    ? 'systemd-run'
    : `env XDG_RUNTIME_DIR=/run/user/${process.getuid?.()} systemd-run --user`;
  const properties = limitSettings(limits).map((setting) => `--property=${setting}`);
  return `[ "$1" = limited ] || exec ${scope} --scope --quiet --collect ${properties.join(' ')} "$0" limited\n`;
}

/** One member in the foreground, as an init system wants it. */
export function memberScript({ launcher = [], program, args, env = {}, limits }: PlainUnit): string {
  const variables = Object.entries(env).map(([name, value]) => `export ${name}=${shellWord(value)}\n`);
  const command = [[...launcher, program].map(shellWord).join(' '), ...args.map(shellWord)].join(' \\\n  ');
  return `#!/bin/sh\n${underLimits(limits)}cd /\n${variables.join('')}exec ${command}\n`;
}

const helpers = `listens() { (exec 3<>"/dev/tcp/$1/$2") 2>/dev/null; }

# Keeps a member running until it is told to stop.
keep() {
  trap '[ -z "\${member-}" ] || kill -s "$2" "$member" 2>/dev/null; wait; exit' TERM
  trap '' INT
  while :; do
    env -i --default-signal PATH="$PATH" setsid "members/$1.sh" >>"logs/$1.log" 2>&1 &
    member=$!
    wait "$member"
    member=
    echo "$1 has exited: see logs/$1.log" >&2
    sleep 2
  done
}

keepers=()
start() {
  echo "starting $1"
  keep "$1" "$2" &
  keepers=("$!" "\${keepers[@]}")
  until [ $# -lt 4 ] || listens "$3" "$4"; do sleep 0.2; done
}

stop() {
  trap '' INT TERM
  for keeper in "\${keepers[@]}"; do kill "$keeper" && wait "$keeper"; done
  exit
}
trap stop INT TERM

# Whether Baton still has the cluster with that id, and its record no longer has each of the other texts.
has_changed() {
  grep -qsF -- "$2" "$1" || return 1
  for text in "\${@:3}"; do grep -qF -- "$text" "$1" || return 0; done
  return 1
}

# Takes a copy of the data at the first run, when Baton has stopped writing to it.
take() {
  [ ! -e "$2" ] || return 0
  mkdir -p "$(dirname "$2")" && rm -rf "$2.partial" && cp -a "$1" "$2.partial" && sync && mv "$2.partial" "$2" || exit
}`;

export interface Extras {
  /** The path of the cluster's record, and what is in it until Baton rolls, restores or starts the cluster. */
  origin: { path: string } & Pick<ClusterRecord, 'id' | 'incarnation' | 'fence'>;
  /** Data directories: where each is, and where it goes. */
  data: [from: string, to: string][];
  /** A command that unseals the vault. */
  unseal?: string;
}

export function runScript(cluster: string, units: PlainUnit[], { origin, data, unseal }: Extras): string {
  const { path, id = '', incarnation, fence } = origin;
  const asEjected = [path, id, `"incarnation":"${incarnation}"`, `"fence":${fence},`];
  const busy = units.flatMap(({ address }) => (address ? `listens ${address.host} ${address.port}` : []));
  const starts = units.flatMap(({ name, role, stopSignal = 'SIGTERM', address }) => [
    `start ${name} ${stopSignal.slice(3)}${address ? ` ${address.host} ${address.port}` : ''}`,
    ...(role === 'vault' ? [`until ${unseal} >/dev/null; do sleep 1; done`] : []),
  ]);
  return `#!/usr/bin/env bash
# Runs the cluster ${cluster} until it gets SIGINT or SIGTERM.
cd "$(dirname "$0")" || exit
mkdir -p logs

${helpers}

if has_changed ${asEjected.map(shellWord).join(' ')}; then
  echo "Baton has rolled, restored or started ${cluster} since it was ejected, so this directory may be out of date." >&2
  echo "To go on with Baton's data, apply the cluster's file and eject it again, into a new directory." >&2
  [ -z "$(ls logs)" ] || echo "To go on with what this directory has served, run 'baton delete ${cluster} --purge'." >&2
  exit 1
fi
if ${busy.join(' || ')}; then
  echo "${cluster} is still running: stop it first, with 'baton delete ${cluster}' if Baton runs it" >&2
  exit 1
fi
${[...data.map((pair) => `take ${pair.map(shellWord).join(' ')}`), ...starts].join('\n')}
echo "${cluster} is running"
wait
`;
}

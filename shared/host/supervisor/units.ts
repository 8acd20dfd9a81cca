import { rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { readIfPresent, replaceFile } from '../../system/files.ts';
import { beginLog } from '../../system/logs.ts';
import {
  askSystemd,
  commonSettings,
  unitName,
  unitProperties,
  usesSystemManager,
} from '../../system/systemd.ts';
import type { Layout } from '../layout.ts';
import { watchdogVariable } from '../pulse.ts';

const unitPath = (layout: Layout, name: string): string =>
  join(
    usesSystemManager()
      ? '/etc/systemd/system'
      : join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd/user'),
    unitName(layout.root, name),
  );

/** Text as one word of a unit file. */
const word = (text: string): string => JSON.stringify(text).replaceAll('%', '%%');

const serviceSettings = [
  // A service exits with 2 for a wrong setting, which a restart does not mend.
  'RestartPreventExitStatus=2',
  `Environment=${watchdogVariable}=1`,
  'NotifyAccess=all',
  // No other signal ends a process that has been stopped.
  'WatchdogSignal=SIGKILL',
];

function unitFile(layout: Layout, name: string, [program = '', ...args]: string[]): string {
  return [
    '# Written by Baton, which overwrites it. Use `systemctl edit` for your own settings.',
    '[Unit]',
    `Description=Baton: ${name}`,
    'StartLimitIntervalSec=0',
    ...(usesSystemManager() ? ['Wants=network-online.target', 'After=network-online.target'] : []),
    '',
    '[Service]',
    // The colon keeps systemd from expanding variables.
    `ExecStart=${[`:${program}`, ...args].map(word).join(' ')}`,
    `Environment=${word(`BATON_STATE_DIR=${layout.root}`)}`,
    `StandardOutput=append:${layout.serviceLog(name).replaceAll('%', '%%')}`,
    'StandardError=inherit',
    'Restart=always',
    'RestartSec=1',
    ...(name === 'nats-server' ? [] : serviceSettings),
    ...commonSettings(),
    '',
    '[Install]',
    `WantedBy=${usesSystemManager() ? 'multi-user' : 'default'}.target`,
    '',
  ].join('\n');
}

const namesOf = (layout: Layout, names: readonly string[]): string[] =>
  names.map((name) => unitName(layout.root, name));
const written = (layout: Layout, names: readonly string[]): string[] =>
  names.filter((name) => readIfPresent(unitPath(layout, name)) !== undefined);

/** Writes a unit for each command, and starts it now and at every boot. */
export async function startUnits(layout: Layout, commands: Map<string, string[]>): Promise<void> {
  if (commands.size === 0) return;
  for (const [name, command] of commands) {
    replaceFile(unitPath(layout, name), unitFile(layout, name, command), 0o644);
    beginLog(layout.serviceLog(name));
  }
  await askSystemd('systemctl', 'enable', '--now', ...namesOf(layout, [...commands.keys()]));
}

export async function runningUnits(layout: Layout, names: readonly string[]): Promise<string[]> {
  const states = await Promise.all(namesOf(layout, names).map((unit) => unitProperties(unit, 'SubState')));
  return names.filter((_, index) => states[index]?.SubState === 'running');
}

export async function stopUnits(layout: Layout, names: readonly string[]): Promise<void> {
  const units = namesOf(layout, written(layout, names));
  if (units.length > 0) await askSystemd('systemctl', 'stop', ...units);
}

export async function removeUnits(layout: Layout, names: readonly string[]): Promise<void> {
  const present = written(layout, names);
  if (present.length === 0) return;
  await askSystemd('systemctl', 'disable', '--now', ...namesOf(layout, present));
  for (const name of present) rmSync(unitPath(layout, name));
  await askSystemd('systemctl', 'daemon-reload');
}

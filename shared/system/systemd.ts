import { existsSync } from 'node:fs';
import { askProgram } from './ask.ts';
import { digestOf } from './digest.ts';
import { BatonError } from './errors.ts';

/** Root uses the system's manager. Any other account has its own, `systemd --user`. */
export function usesSystemManager(): boolean {
  return process.getuid?.() === 0 && existsSync('/run/systemd/private');
}

/** Runs one of systemd's commands against this account's manager, and returns what it printed. */
export async function askSystemd(command: 'systemctl' | 'systemd-run', ...args: string[]): Promise<string> {
  const { failure, stdout, stderr } = await askProgram(
    command,
    [usesSystemManager() ? '--system' : '--user', '--no-ask-password', ...args],
    { timeout: 120_000 },
  );
  if (failure) throw new BatonError('ProgramUnavailable', `${command} failed: ${stderr || failure}`);
  return stdout;
}

export async function unitProperties(unit: string, ...names: string[]): Promise<Record<string, string>> {
  const lines = await askSystemd('systemctl', 'show', `--property=${names.join()}`, '--', unit);
  return Object.fromEntries(lines.split('\n').map((line) => line.split(/=(.*)/, 2)));
}

/** Installations that share a manager are told apart by their state directories. */
export function unitName(stateDir: string, ...parts: string[]): string {
  const usual = /^\/var\/lib\/baton$|\/\.local\/state\/baton$/.test(stateDir);
  return `${['baton', ...(usual ? [] : [digestOf(stateDir).slice(-6)]), ...parts].join('-')}.service`;
}

/** What every unit of Baton's has, a service's or a member's. */
export function commonSettings(): string[] {
  return [
    'Type=exec',
    // The stop signal goes to the main process alone, which knows how to end the others.
    'KillMode=mixed',
    'LimitNOFILE=524288',
    'TasksMax=infinity',
    'UMask=0077',
    'NoNewPrivileges=yes',
    'LockPersonality=yes',
    'RestrictRealtime=yes',
    'RestrictSUIDSGID=yes',
    'RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK',
    'SystemCallArchitectures=native',
    'SystemCallFilter=~@clock @cpu-emulation @module @obsolete @raw-io @reboot @swap',
    'SystemCallErrorNumber=EPERM',
    // Another account cannot write to these anyway, and its manager would need a user namespace for them.
    ...(usesSystemManager()
      ? ['ProtectSystem=full', 'ProtectKernelTunables=yes', 'ProtectControlGroups=yes']
      : []),
  ];
}

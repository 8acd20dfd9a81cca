import { lstatSync, statSync } from 'node:fs';
import { askProgram } from '../../system/ask.ts';
import { BatonError } from '../../system/errors.ts';
import { findInstall } from '../install-record.ts';
import { type Layout, localLayout } from '../layout.ts';
import { servicesEnv } from './environment.ts';

export interface Account {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

export const isRoot = (): boolean => process.getuid?.() === 0;

export async function findAccount(nameOrId: string | number): Promise<Account | undefined> {
  const { stdout } = await askProgram('getent', ['passwd', '--', String(nameOrId)]);
  const [name, , uid, gid, , home = '/'] = stdout.split(':');
  return name ? { name, uid: Number(uid), gid: Number(gid), home } : undefined;
}

/** Gives up root for good. */
export function become({ name, uid, gid, home }: Account, layout: Layout): void {
  process.chdir('/');
  (process as { initgroups?: (user: string, group: number) => void }).initgroups?.(name, gid);
  process.setgid?.(gid);
  process.setuid?.(uid);
  for (const variable of Object.keys(process.env))
    if (/^(XDG|DBUS)_/.test(variable)) delete process.env[variable];
  Object.assign(process.env, { HOME: home, USER: name, BATON_STATE_DIR: layout.root });
}

/** Takes on the settings that the install gave the services. */
export function enterInstall(layout: Layout): void {
  const env = servicesEnv(layout, process.env);
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  // A shell that `sudo` or `su` opened has no way to its account's systemd.
  Object.assign(process.env, { XDG_RUNTIME_DIR: `/run/user/${process.getuid?.()}` }, env);
}

/** The uid that owns the state directory, unless it is our own. No file's content counts, since that account could forge it. */
export function otherOwner(layout: Layout): number | undefined {
  const run = lstatSync(layout.path('run'), { throwIfNoEntry: false });
  // Root may have been running Baton in a directory that someone else made.
  const uid = run?.isDirectory() && run.uid === 0 ? 0 : statSync(layout.root, { throwIfNoEntry: false })?.uid;
  return uid === process.getuid?.() ? undefined : uid;
}

/**
 * The state directory, for a command that writes to it or runs what is in it. From here on root has
 * become its owner, and on an installed host the command has the services' settings.
 */
export async function ownLayout(): Promise<Layout> {
  const layout = localLayout();
  const uid = isRoot() ? otherOwner(layout) : undefined;
  if (uid !== undefined) {
    const account = await findAccount(uid);
    if (!account)
      throw new BatonError('BadAccount', `${layout.root} belongs to uid ${uid}, which has no account`);
    become(account, layout);
  }
  if (findInstall(layout)) enterInstall(layout);
  return layout;
}

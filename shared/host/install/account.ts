import { existsSync, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { type Caller, userName } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { listIfPresent, makePrivateDir } from '../../system/files.ts';
import { becomes } from '../../system/time.ts';
import { checkAccount, usualAccount } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { type Account, become, findAccount, isRoot, otherOwner } from '../supervisor/owner.ts';

/** What a person may have put into a state directory in which Baton has never run. */
const prepared = ['config.yaml', 'files', 'nats-login', 'host.json'];
const managerBoundMs = 30_000;

const isUnused = (layout: Layout): boolean =>
  listIfPresent(layout.root).every((name) => prepared.includes(name));

async function system(program: string, ...args: string[]): Promise<void> {
  const { failed, stderr, code } = await execa(program, args, {
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    reject: false,
  });
  if (failed) throw new BatonError('BadAccount', `${program} failed: ${stderr || code}`);
}

/** The account that is named, or else the one that has the state directory. For root that is a new one. */
export async function chooseAccount(layout: Layout, named: string | undefined): Promise<string> {
  // The install's record is not consulted, because its account could edit it to name root.
  const uid = isUnused(layout) ? undefined : (otherOwner(layout) ?? process.getuid?.());
  const owner = uid === undefined ? undefined : ((await findAccount(uid))?.name ?? String(uid));
  const account = checkAccount(named ?? owner ?? (isRoot() ? usualAccount : (userName() ?? '')));
  if (account !== (owner ?? account))
    throw new BatonError(
      'BadAccount',
      `${layout.root} is in use by ${owner}: set another BATON_STATE_DIR for ${account}`,
    );
  if (!isRoot() && account !== userName())
    throw new BatonError('BadAccount', `only root can install for ${account}`);
  return account;
}

/** Has the account's systemd run from the boot on, with nobody logged in. */
async function linger({ name, uid }: Account, { onProgress }: Caller): Promise<void> {
  try {
    if (!existsSync(`/var/lib/systemd/linger/${name}`))
      await system('loginctl', '--no-ask-password', 'enable-linger', '--', name);
  } catch (error) {
    if (isRoot()) throw error;
    return onProgress(`Baton will not start at boot until root runs \`loginctl enable-linger ${name}\``);
  }
  await becomes(() => existsSync(`/run/user/${uid}/systemd/private`), managerBoundMs);
}

/** All that needs root: the account, its state directory and its systemd. The process is that account afterwards. */
export async function takeUpAccount(
  layout: Layout,
  name: string,
  withSystemd: boolean,
  caller: Caller,
): Promise<void> {
  if (!(await findAccount(name)))
    await system(
      'useradd',
      '--system',
      '--user-group',
      '--no-create-home',
      '--home-dir',
      layout.root,
      '--shell',
      '/usr/sbin/nologin',
      '--',
      name,
    );
  const account = await findAccount(name);
  if (account?.name !== name) throw new BatonError('BadAccount', `there is no account named ${name}`);
  mkdirSync(dirname(layout.root), { recursive: true, mode: 0o755 });
  makePrivateDir(layout.root);
  const foreign = account.uid !== process.getuid?.();
  // chown does the top directory last, so after an interruption this test still sees work to do.
  if (isRoot() && statSync(layout.root).uid !== account.uid)
    await system('chown', '-R', '--', `${account.uid}:${account.gid}`, `${layout.root}/`);
  if (withSystemd && account.uid !== 0) await linger(account, caller);
  if (!foreign) return;
  become(account, layout);
  for (const path of [layout.root, process.execPath])
    if (!existsSync(path))
      throw new BatonError(
        'BadAccount',
        `${name} cannot reach ${path}: move it, or open the directories above it`,
      );
}

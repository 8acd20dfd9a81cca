import { accessSync, constants, existsSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import * as z from 'zod';
import { type InstallStatus, type ReleaseStatus, releaseStatus, stepPhase } from '../contract/authority.ts';
import { quote } from '../contract/fields.ts';
import { BatonError, hasCode } from '../system/errors.ts';
import { listIfPresent } from '../system/files.ts';
import { readStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

/** The account that root installs for, unless it names another. */
export const usualAccount = 'baton';

export const runnerName = z.enum(['process', 'systemd']);

// Loose, so that a rollback keeps what a later release has added.
const install = z.looseObject({
  account: z.string(),
  runner: runnerName,
  /** With a NATS of the user's own: which services run here. */
  role: z.enum(['host', 'scheduler']).optional(),
  /** The services' settings. They may hold secrets. */
  environment: z.record(z.string(), z.string()),
  /** A digest of the above and of the login, by which an interrupted install knows that it is the same. */
  settings: z.string().optional(),
  /** The releases that were current and previous when an operation last succeeded. */
  installedVersion: z.string().optional(),
  previousVersion: z.string().optional(),
  /** What the steps belong to, as in `upgrade to VERSION`. */
  operation: z.string().optional(),
  steps: z.record(z.string(), stepPhase),
  selfCheck: releaseStatus.shape.selfCheck,
  gc: releaseStatus.shape.gc,
});

/** The record of an install. Only `baton host` writes it. */
export type Install = z.infer<typeof install>;

export function checkAccount(account: string): string {
  if (account.length <= 255 && !/^\.{0,2}$|[/\\\0]/.test(account)) return account;
  throw new BatonError(
    'BadAccount',
    `${quote(account)} is no account: a name cannot be empty, "." or "..", or hold a slash or a backslash`,
  );
}

/** A state directory is installed for one account at most. */
function defaultAccount(layout: Layout): string {
  const installed = listIfPresent(layout.path('installs')).find((name) =>
    existsSync(layout.installRecord(name)),
  );
  return installed ?? usualAccount;
}

export function findInstall(layout: Layout, account = defaultAccount(layout)): Install | undefined {
  return readStored(layout.installRecord(checkAccount(account)), install.parse);
}

/** The account to read, once it is certain that an absent file means "not found". */
function readable(layout: Layout, account: string | undefined): string {
  if (account !== undefined) checkAccount(account);
  try {
    accessSync(layout.root, constants.R_OK | constants.X_OK);
    return account ?? defaultAccount(layout);
  } catch (cause) {
    if (hasCode(cause, 'ENOENT', 'ENOTDIR'))
      throw new BatonError('NoStateDir', `there is no state directory ${layout.root}`, { cause });
    throw new BatonError(
      'NoReader',
      `this user cannot read ${layout.root}: run this as its owner, or as root`,
      { cause },
    );
  }
}

export function readInstall(layout: Layout, named?: string): InstallStatus {
  const account = readable(layout, named);
  const found = findInstall(layout, account);
  const steps = Object.entries(found?.steps ?? {}).map(([name, phase]) => ({ name, phase }));
  return {
    account,
    found: found !== undefined,
    installedVersion: found?.installedVersion,
    steps: steps.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

export function readRelease(layout: Layout, named?: string): ReleaseStatus {
  const account = readable(layout, named);
  const [current, previous] = ['current', 'previous'].map((link) => {
    const path = layout.install(account, link);
    return existsSync(path) ? basename(readlinkSync(path)) : undefined;
  });
  const { selfCheck, gc } = findInstall(layout, account) ?? {};
  return { current, previous: previous === current ? undefined : previous, selfCheck, gc };
}

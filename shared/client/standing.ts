// How things stand, in the words that the terminal and the dashboard share.
import type { Leftover } from '../contract/api.ts';
import { standingOf } from '../contract/conditions.ts';
import type { Rotation } from '../contract/keys.ts';
import type { Report } from '../contract/report.ts';
import type { ClusterStatus } from '../contract/status.ts';

export function describeStanding(status: ClusterStatus): string {
  const { name, message } = status;
  const verdict = {
    ready: `${name} is Ready`,
    switching: `${name} serves, and is switching slots`,
    unknown: `the state of ${name} is unknown`,
    notReady: `${name} is not Ready`,
  }[standingOf(status)];
  return `${verdict}: ${message}`;
}

export function whyStored({ why, movedTo, live }: Leftover): string {
  return {
    deleted: 'it was deleted, and its data kept',
    moved: `it has moved to host ${movedTo}${live ? ', and this copy has not stopped' : ''}`,
    unrecorded: 'the directory has no record',
    unplaced: 'it has not stopped, and the scheduler does not know whether this is its host',
  }[why];
}

export const purgeCommand = ({ cluster, host }: Leftover): string =>
  `baton delete ${cluster} --purge --host ${host}`;

export function describeLeftover(leftover: Leftover): string {
  return `${leftover.path} on host ${leftover.host}: ${whyStored(leftover)}. \`${purgeCommand(leftover)}\` removes it`;
}

/** Whether the roll was called off in its soak, and stands all the same because it could not be rolled back. */
export function outlivedAbort({ outcome, action, legs }: Report): boolean {
  return outcome === 'succeeded' && action !== 'rollback' && legs?.at(-1)?.action === 'rollback';
}

export const abortUndidNothing = ({ to, toVersion }: Report): string =>
  `the abort undid nothing: slot ${to} serves ${toVersion}`;

const nouns: Partial<Record<string, string>> = {
  create: 'creation',
  creating: 'creation',
  delete: 'deletion',
  deleting: 'deletion',
  catchUp: 'catch-up',
  catchingUp: 'catch-up',
  rebuild: 'rebuild',
  recover: 'recovery',
  restore: 'restore',
  restoring: 'restore',
  rotate: 'rotation',
  revoke: 'revocation',
};

/** What to call an operation, given its report's action or, while it runs, its phase. */
export const nounFor = (actionOrPhase = ''): string => nouns[actionOrPhase] ?? 'roll';

/** What an operation did, in one word for a table. */
export const actionOf = ({ action, kind, withoutRoll }: Report): string =>
  action ?? (withoutRoll ? 'update' : kind === 'link' ? 'link' : 'roll');

/** The wanted spec's generation, and whether the cluster has come to match it. */
export function describeWanted({ wanted, roll }: ClusterStatus): string | undefined {
  if (!wanted) return undefined;
  if (wanted.served) return `generation ${wanted.generation}, which serves`;
  const rest = roll ? ' yet' : '. No operation is under way: apply the file again';
  return `generation ${wanted.generation} (${wanted.version}) is wanted, but does not serve${rest}`;
}

/** How far a rotation has come, and what is still to do. */
export function describeRotation(cluster: string, { of, stage }: Rotation): string {
  const command = `baton rotate ${cluster} ${of}`;
  const state = {
    accept: `the new key is accepted and not yet used, until \`${command}\``,
    issue: `the new key is in use, and the old one works until \`${command} --finish\``,
    drop: 'the old key no longer works',
  };
  return `${of}: ${state[stage]}`;
}

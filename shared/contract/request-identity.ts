// An id belongs to the first request that has it. The scheduler and its clients tell requests apart in the same way.

import { digestOf } from '../system/digest.ts';
import { BatonError } from '../system/errors.ts';
import type { Signed } from './login.ts';
import type { Operation } from './operation.ts';
import { parseInput } from './parse.ts';
import type { Report } from './report.ts';
import { decodeRequest, type RollRequest, rollRequest } from './request.ts';

/** What a request asks for, and its digest. A message that cannot be read has only the digest. */
export interface Asked {
  digest: string;
  request?: RollRequest;
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

/** It leaves out who asks, why and when, since a job that is run again sends those anew. */
export function digestOfRequest(request: Signed<RollRequest>, file?: object): string {
  const { id, login, requestedAt, requestedBy, reason, expiresAt, ...wanted } = request;
  // Only for `reversible` does false say more than nothing: it overrides the cluster file.
  const fields = Object.entries(wanted).filter(([name, value]) => value !== false || name === 'reversible');
  return digestOf(canonicalJson([Object.fromEntries(fields), file]));
}

/** The same for an operation that no request can ask for. */
export function digestOfOperation({
  id,
  login,
  requestedAt,
  requestedBy,
  reason,
  ...wanted
}: Operation): string {
  return digestOf(canonicalJson(wanted));
}

export function askedIn(message: Uint8Array): Asked {
  try {
    const request = parseInput(rollRequest, decodeRequest(message), 'BadRequest');
    return { request, digest: digestOfRequest(request) };
  } catch {
    return { digest: digestOf(Buffer.from(message)) };
  }
}

/** A request that asks for nothing in particular. With a known id, it is how a client follows any roll. */
export function isBare(request: RollRequest | undefined): boolean {
  return (
    request !== undefined && digestOfRequest(request) === digestOfRequest({ id: request.id, kind: 'cluster' })
  );
}

/** A report without a digest is judged by the success that it claims. */
export function answersAnother(report: Report, { digest, request }: Asked): boolean {
  if (report.requestDigest) return report.requestDigest !== digest;
  if (report.outcome !== 'succeeded') return false;
  return (
    report.kind !== request?.kind ||
    report.toVersion !== (request.version ?? report.toVersion) ||
    (report.action === 'rollback') !== Boolean(request.rollback) ||
    (report.action === 'finalize') !== Boolean(request.finalize)
  );
}

/** When the roll changed its cluster, if it did. `persistedAt` is by the host's clock, as a record's `createdAt` is. */
function changedAt({ persistedAt, outcome, doneAt }: Report): string | undefined {
  return persistedAt ?? (outcome === 'succeeded' ? doneAt : undefined);
}

/** Throws unless the report is of the cluster that has the name now. `look` gives that cluster. */
export async function requireSameCluster(
  report: Report,
  look: () => Promise<{ createdAt?: string }>,
): Promise<void> {
  const at = changedAt(report);
  if (!at) return;
  const isEarlier = await look().then(
    ({ createdAt }) => createdAt !== undefined && at < createdAt,
    (error) => error instanceof BatonError && error.code === 'UnknownCluster',
  );
  if (isEarlier) throw idTaken(report.id, `a roll of an earlier cluster named ${report.cluster}`);
}

export function idTaken(id: string, by = 'another request'): BatonError {
  return new BatonError(
    'IdTaken',
    `the id ${id} is taken by ${by}, so nothing was done for this one: use a new id`,
  );
}

/** The id of the report that refuses a request whose own id is taken. */
export function refusalId(id: string, digest: string): string {
  return `taken-${digestOf(`${id} ${digest}`).slice(-16)}`;
}

// Checks every file on its hosts, and against the others. Nothing here changes a cluster.

import type { Client } from '../../../shared/client/client.ts';
import type { apiVerbs } from '../../../shared/contract/api.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import type { OutputOf } from '../../../shared/contract/verbs.ts';
import { type ErrorCode, type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { mapSome } from '../../../shared/system/map-some.ts';
import { redact } from '../../../shared/system/redact.ts';
import { progress } from '../../terminal/output.ts';
import { clashesAmong } from './clashes.ts';
import { type Applied, inputFor, type Options } from './one.ts';
import type { ClusterFile } from './read.ts';

export type Plan = OutputOf<typeof apiVerbs.planFiles>;

export interface Checked {
  file: ClusterFile;
  /** Absent if the file was refused before its changes were known. */
  result?: Applied;
  refusal?: Failure;
}

/** It gives no plan to a login that is limited to some clusters, since that may start no fleet roll. */
export function planFor(
  client: Client,
  files: ClusterFile[],
  { selector }: Options,
): Promise<Plan | undefined> {
  const clusters = files.map(({ spec: { name, host, hosts, resources } }) => ({
    name,
    hosts: host ? [host] : hosts,
    resources,
  }));
  return client
    .ask('planFiles', { clusters, selector })
    .catch((error) => (hasCode(error, 'NotAllowed') && !selector ? undefined : Promise.reject(error)));
}

export async function checkAll(
  client: Client,
  files: ClusterFile[],
  plan: Plan | undefined,
  options: Options,
): Promise<Checked[]> {
  const placed = new Map(plan?.placed.map((each) => [each.cluster, each]));
  async function check(file: ClusterFile): Promise<Checked> {
    const { name } = file.spec;
    const { host: placeOn, problem } = placed.get(name) ?? {};
    if (problem) return { file, refusal: { code: 'NoRoom', message: problem } };
    try {
      const input = { ...inputFor(file.spec, newRollId(), options), dryRun: true, placeOn };
      const result = await client.ask('apply', input, (note) => progress(`${name}: ${note}`));
      return { file, result, refusal: result.refusal };
    } catch (error) {
      if (hasCode(error, 'NotRunning')) throw error;
      const { code, message } = failureOf(error);
      return { file, refusal: { code, message: redact(message) } };
    }
  }
  const checked = await mapSome(files, check);
  const clashes = clashesAmong(checked);
  return checked.map((each) => ({ ...each, refusal: each.refusal ?? clashes.get(each.file.spec.name) }));
}

const fieldsByCode: Partial<Record<ErrorCode, string>> = {
  Downgrade: 'version',
  VersionSkew: 'version',
  VersionMismatch: 'version',
  PortTaken: 'port',
  UnknownHost: 'host',
};

/** The line that a refusal is about. Most refusals begin with their field. */
export function lineAtFault({ spec, lineOf }: ClusterFile, { code, message }: Failure): number | undefined {
  const [field = '', head = ''] = /^(\w+)(\.\w+)*/.exec(message) ?? [];
  const isField = Object.hasOwn(spec, head) && /^(:| is fixed)/.test(message.slice(field.length));
  return lineOf(isField ? field : fieldsByCode[code]);
}

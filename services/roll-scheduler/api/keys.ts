// Credentials and rotations.

import { read } from '../../../shared/bus/streams.ts';
import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { IssuedCredential, ListedCredential, Withdrawn } from '../../../shared/contract/keys.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import { rotationFor } from '../../../shared/contract/operation.ts';
import { report } from '../../../shared/contract/report.ts';
import { digestOfOperation } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { askHost } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { lineupOf, surveyIfSeveral } from '../hosts/replicas.ts';
import { gatherCredentials, shutOut, spreadCredentials } from '../hosts/spread.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { publishReport } from '../queue/publish.ts';
import { enqueue } from '../queue/queue.ts';
import type { Scheduler } from '../storage.ts';
import { originFor } from './perform.ts';

/** The host waits up to 10 s for its server, or 5 s for a terminator. */
const patiently = { timeoutMs: 30_000, patienceMs: 5000 };

export async function issue(
  scheduler: Scheduler,
  input: Signed<InputOf<typeof apiVerbs.issue>>,
): Promise<IssuedCredential> {
  const { cluster } = input;
  const host = await hostOf(scheduler, cluster);
  const issued = await askHost(scheduler, host, ['slot-placer', 'issue'], input, patiently);
  const lineup = await lineupOf(scheduler, cluster);
  // Every replica accepts the certificate at once. One that misses the entry gets it later.
  if (hasSeveralHosts(lineup)) await spreadCredentials(scheduler, cluster, lineup, host);
  return issued;
}

/** One replica lists them, after it has been given those that only the others know of. */
export async function listCredentials(
  scheduler: Scheduler,
  input: InputOf<typeof apiVerbs.credentials>,
): Promise<ListedCredential[]> {
  const { cluster } = input;
  const host = await hostOf(scheduler, cluster);
  const survey = await surveyIfSeveral(scheduler, cluster);
  if (survey) await gatherCredentials(scheduler, cluster, survey, host);
  return askHost(scheduler, host, ['slot-placer', 'credentials'], input);
}

/** It does not wait in the queue. Its report is what a restore on another host learns of it from. */
export async function revoke(
  scheduler: Scheduler,
  { requestedBy, reason, ...choice }: InputOf<typeof apiVerbs.revoke>,
  context: CallContext,
): Promise<Withdrawn> {
  const { cluster } = choice;
  const host = await hostOf(scheduler, cluster);
  const survey = await surveyIfSeveral(scheduler, cluster);
  if (survey) await gatherCredentials(scheduler, cluster, survey, host);
  const withdrawn = await askHost(scheduler, host, ['slot-placer', 'revoke'], choice, patiently);
  const asker = originFor('revoke', context, requestedBy, reason);
  const ending = { action: 'revoke', outcome: 'succeeded', withdrawn, doneAt: timestamp() } as const;
  await publishReport(scheduler, { ...asker, cluster, kind: 'cluster', ...ending });
  if (survey)
    await shutOut(
      scheduler,
      cluster,
      survey,
      await spreadCredentials(scheduler, cluster, survey.lineup, host),
    );
  return withdrawn;
}

export async function rotate(
  scheduler: Scheduler,
  input: Signed<InputOf<typeof apiVerbs.rotate>>,
): Promise<void> {
  const { cluster } = input;
  const operation = rotationFor(input);
  const host = await hostOf(scheduler, cluster);
  await enqueue(scheduler, { cluster, host, operation, digest: digestOfOperation(operation) });
}

/** What the reports say was revoked or retired, in any cluster that has had this name. */
export async function withdrawnFrom({ bus }: Scheduler, cluster: string): Promise<Withdrawn[]> {
  const all: Withdrawn[] = [];
  for await (const stored of read(bus, streams.reports, subjects.report(cluster, '*'), { range: 'past' })) {
    const withdrawn = report.safeParse(stored).data?.withdrawn;
    if (!withdrawn) continue;
    const revoked = withdrawn.revoked.filter(({ expiresAt }) => Date.parse(expiresAt) > Date.now());
    if (revoked.length > 0 || withdrawn.revoked.length === 0) all.push({ ...withdrawn, revoked });
  }
  return all;
}

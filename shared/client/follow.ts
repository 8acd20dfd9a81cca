import type { Bus } from '../bus/connection.ts';
import type { ReadOptions } from '../bus/streams.ts';
import { watchJetStream } from '../bus/trouble.ts';
import type { RollEvent } from '../contract/event.ts';
import type { Report } from '../contract/report.ts';
import {
  type Asked,
  answersAnother,
  idTaken,
  isBare,
  refusalId,
  requireSameCluster,
} from '../contract/request-identity.ts';
import type { ClusterStatus } from '../contract/status.ts';
import { BatonError } from '../system/errors.ts';
import { timestamp, within } from '../system/time.ts';

const lastEventsMs = 300;

/** What following needs of a client. */
interface Source {
  ask(name: 'status', input: { cluster: string }): Promise<ClusterStatus>;
  findReport(cluster: string, id: string): Promise<Report | undefined>;
  events(cluster: string, id: string, options: ReadOptions): AsyncIterable<RollEvent>;
  reports(cluster: string, id: string, options: ReadOptions): AsyncIterable<Report>;
}

/** `asked` is what this client has requested under the id, if it has. */
export async function followRoll(
  bus: Bus,
  client: Source,
  { cluster, id, asked }: { cluster: string; id: string; asked: Asked | undefined },
  onEvent: (event: RollEvent) => void,
  signal: AbortSignal | undefined,
): Promise<Report> {
  const exact = isBare(asked?.request) ? undefined : asked;
  const own = (found: Report): Report => {
    if (exact && answersAnother(found, exact)) throw idTaken(id);
    return found;
  };
  // One that cannot be read is reported below.
  const earlier = asked && (await client.findReport(cluster, id).catch(() => undefined));
  if (earlier) await requireSameCluster(own(earlier), () => client.ask('status', { cluster }));

  const reported = new AbortController();
  let phase: RollEvent['phase'] = 'waiting';
  const show = (event: RollEvent): void => {
    phase = event.phase;
    void (async () => onEvent(event))().catch(() => {});
  };
  const taken = new AbortController();
  const showEvents = async (): Promise<void> => {
    for await (const event of client.events(cluster, id, { range: 'all', signal: reported.signal })) {
      if (event.phase === 'done') return;
      show(event);
    }
  };
  const hearRefusal = async ({ digest }: Asked): Promise<void> => {
    for await (const _ of client.reports(cluster, refusalId(id, digest), {
      range: 'all',
      signal: reported.signal,
    }))
      taken.abort(idTaken(id));
  };
  // Progress is a courtesy, as is an early refusal. Only the report's stream can fail the wait.
  const shown = showEvents().catch(() => {});
  // The scheduler cannot say this itself, since its events are stored by JetStream too.
  watchJetStream(bus, reported.signal, (reason) =>
    show({ id, cluster, phase, at: timestamp(), reason }),
  ).catch(() => {});
  if (exact && !earlier) hearRefusal(exact).catch(() => {});
  const until = AbortSignal.any([taken.signal, ...(signal ? [signal] : [])]);
  try {
    for await (const found of client.reports(cluster, id, { range: 'all', signal: until })) {
      await within(shown, lastEventsMs);
      return own(found);
    }
    throw (
      until.reason ??
      new BatonError('NotRunning', `the connection to NATS closed before roll ${id} was reported`)
    );
  } finally {
    reported.abort();
  }
}

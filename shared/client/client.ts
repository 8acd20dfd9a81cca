import type * as z from 'zod';
import { busAddress } from '../bus/address.ts';
import { call } from '../bus/call.ts';
import { Bus } from '../bus/connection.ts';
import { discover } from '../bus/discovery.ts';
import { readDurably } from '../bus/durable.ts';
import { adviceFor } from '../bus/failures.ts';
import type { BusAddress } from '../bus/options.ts';
import { lastStored, type ReadOptions, read, store } from '../bus/streams.ts';
import type { CallInput, CallName, CallOutput } from '../contract/api.ts';
import { apiSubject, apiVerbs, type HostStatus, longestCallMs, withId } from '../contract/api.ts';
import { type RollEvent, rollEvent } from '../contract/event.ts';
import { dnsLabel, quote, rollId } from '../contract/fields.ts';
import { type FleetSummary, fleetSummary } from '../contract/fleet.ts';
import type { KeyKind, ListedCredential } from '../contract/keys.ts';
import { credentialsPerPage } from '../contract/keys.ts';
import { newRollId } from '../contract/operation.ts';
import { parseInput } from '../contract/parse.ts';
import { type Report, report } from '../contract/report.ts';
import { type RollRequest, rollRequest } from '../contract/request.ts';
import { type Asked, askedIn, isBare } from '../contract/request-identity.ts';
import type { ClusterStatus, ServiceInfo } from '../contract/status.ts';
import { serviceNames, streams, subjects } from '../contract/subjects.ts';
import { Layout, stateDirFrom } from '../host/layout.ts';
import { BatonError, hasCode, messageOf } from '../system/errors.ts';
import { becomes } from '../system/time.ts';
import { followRoll } from './follow.ts';
import { readClusters } from './read-clusters.ts';

const statusesAtOnce = 32;
const mostRemembered = 10_000;
/** How long a service has to answer a ping, before it is called silent. */
const silenceMs = 2000;

/** A name as one part of a subject. With none, that part matches all. */
function token(name: string | undefined): string {
  if (name === undefined) return '*';
  if (/^[^\s.*>]+$/.test(name)) return name;
  throw new BatonError('BadRequest', `${quote(name)} is neither a cluster's name nor a roll's id`);
}

/** One spoilt message must not keep a reader from all that follow it. */
function readable<T>(schema: z.ZodType<T>, message: unknown): T[] {
  const parsed = schema.safeParse(message);
  return parsed.success ? [parsed.data] : [];
}

export interface RollOptions {
  /** What it throws is dropped. */
  onEvent?: (event: RollEvent) => void;
  /** It ends the wait, and not the roll. */
  signal?: AbortSignal;
}

/** A call's input, without what a method takes as its own arguments. */
export type Fields<Name extends CallName> = Omit<CallInput<Name>, 'cluster' | 'spec' | 'of'>;

/** What an operator can do over NATS. */
export class Client {
  /** How long the scheduler may be silent before a call fails with `NotRunning`. */
  patienceMs = 1000;
  readonly #bus: Bus;
  /** What this client has asked for, by the subject of the report, so that `follow` gives no other request's. */
  readonly #asked = new Map<string, Asked>();

  private constructor(bus: Bus) {
    this.#bus = bus;
  }

  /** With no address, it finds NATS as the command line does. */
  static async connect(address?: BusAddress): Promise<Client> {
    const found = address ?? busAddress(new Layout(stateDirFrom(process.env)), 'operator', process.env);
    return new Client(await Bus.connect(found, 'baton'));
  }

  /** False while it is reconnecting, which it does for ever. */
  get connected(): boolean {
    return this.#bus.connected;
  }

  async ask<Name extends CallName>(
    name: Name,
    input: CallInput<Name>,
    onNote?: (note: string) => void,
  ): Promise<CallOutput<Name>> {
    const [, cluster] = /\.(.*)/s.exec(apiSubject(name, input)) ?? [];
    if (cluster !== undefined) token(cluster);
    const target = {
      subject: `${subjects.api}.${apiSubject(name, input)}`,
      who: 'roll-scheduler',
      verb: apiVerbs[name],
    };
    try {
      const options = { timeoutMs: longestCallMs, patienceMs: this.patienceMs, onNote };
      return await call(this.#bus, target, withId(name, input) as never, options);
    } catch (error) {
      // The scheduler gives the same code when a host is silent, and then it is not the one at fault.
      if (!hasCode(error, 'Unreachable') || !messageOf(error).startsWith(target.who)) throw error;
      const silent = this.connected ? target.who : 'NATS';
      const advice = adviceFor(this.#bus.address, silent);
      throw new BatonError('NotRunning', `${silent} does not answer: ${advice}`, { cause: error });
    }
  }

  /** Creates a cluster, or brings it to a file. If that takes a roll, this also waits for the roll's report. */
  async apply(
    spec: CallInput<'apply'>['spec'],
    fields: Fields<'apply'> = {},
    { onEvent, signal }: RollOptions = {},
  ): Promise<CallOutput<'apply'> & { report?: Report }> {
    signal?.throwIfAborted();
    const applied = await this.ask('apply', { ...fields, spec });
    if (!applied.id) return applied;
    return { ...applied, report: await this.follow(Object(spec).name, applied.id, onEvent, signal) };
  }

  get(cluster: string): Promise<CallOutput<'get'>> {
    return this.ask('get', { cluster });
  }

  status(cluster: string, fields: Fields<'status'> = {}): Promise<ClusterStatus> {
    return this.ask('status', { ...fields, cluster });
  }

  /** Stops a cluster. Its data stays unless `purge` is given. */
  delete(cluster: string, fields: Fields<'delete'> = {}): Promise<CallOutput<'delete'>> {
    return this.ask('delete', { ...fields, cluster });
  }

  /** Those that have not expired, oldest first. */
  async credentials(cluster: string): Promise<ListedCredential[]> {
    const all: ListedCredential[] = [];
    for (;;) {
      const page = await this.ask('credentials', { cluster, offset: all.length });
      all.push(...page);
      if (page.length < credentialsPerPage) return all;
    }
  }

  async rotate(
    cluster: string,
    of: KeyKind,
    { id = newRollId(), ...fields }: Fields<'rotate'> = {},
    { onEvent, signal }: RollOptions = {},
  ): Promise<Report> {
    signal?.throwIfAborted();
    await this.ask('rotate', { ...fields, cluster, of, id });
    return this.follow(cluster, id, onEvent, signal);
  }

  async move(
    cluster: string,
    { id = newRollId(), ...fields }: Fields<'move'> = {},
    { onEvent, signal }: RollOptions = {},
  ): Promise<Report> {
    signal?.throwIfAborted();
    await this.ask('move', { ...fields, cluster, id });
    return this.follow(cluster, id, onEvent, signal);
  }

  /** Of those named, or of all. One that is gone, or that the login may not see, is left out. */
  async statuses(clusters?: string[]): Promise<ClusterStatus[]> {
    const names = [...(clusters ?? (await this.ask('list', {})))];
    const found: ClusterStatus[] = [];
    const ask = (cluster: string): Promise<ClusterStatus[]> =>
      this.ask('status', { cluster }).then(
        (status) => [status],
        (error) =>
          hasCode(error, 'ClusterDeleted', 'UnknownCluster', 'Moved', 'NotAllowed')
            ? []
            : Promise.reject(error),
      );
    while (names.length > 0)
      found.push(...(await Promise.all(names.splice(0, statusesAtOnce).map(ask))).flat());
    return found;
  }

  services(windowMs?: number, host?: string): Promise<ServiceInfo[]> {
    return discover(this.#bus, windowMs, host);
  }

  /** The scheduler answers once every service has, so both lists come in one wait. */
  async survey(): Promise<{ services: ServiceInfo[]; hosts: HostStatus[] }> {
    let hosts: HostStatus[] = [];
    const services = await discover(this.#bus, async () => {
      hosts = await this.ask('hosts', {});
    });
    return { services, hosts };
  }

  /** The services that these hosts should run, and that do not answer. If all are among those just `heard`, none is asked. */
  async silentServices(hosts: string[], heard: ServiceInfo[] = []): Promise<Omit<ServiceInfo, 'pid'>[]> {
    const expected = hosts.flatMap((host) =>
      serviceNames.filter((name) => name !== 'roll-scheduler').map((name) => ({ name, host })),
    );
    const missingIn = (services: ServiceInfo[]): typeof expected => {
      const keys = new Set(services.map(({ host, name }) => `${host} ${name}`));
      return expected.filter(({ host, name }) => !keys.has(`${host} ${name}`));
    };
    if (missingIn(heard).length === 0) return [];
    return missingIn(
      await discover(this.#bus, (found) =>
        becomes(() => missingIn([...found.values()]).length === 0, silenceMs),
      ),
    );
  }

  /** Resolves when JetStream has stored the request. */
  async request(cluster: string, request: RollRequest): Promise<void> {
    await store(this.#bus, subjects.request(token(cluster)), request);
    this.#remember(cluster, request);
  }

  /** Whether there is a roll for `follow` to attach to, so that the request need not be sent. */
  async attach(cluster: string, request: RollRequest): Promise<boolean> {
    const { id } = request;
    this.#remember(cluster, request);
    if (await this.findReport(cluster, id)) return true;
    if (!isBare(request)) return false;
    for await (const _ of this.events(cluster, id, { range: 'past' })) {
      // Events alone may be all that is left of a roll that NATS has lost.
      const { roll, queued = [] } = (await this.ask('status', { cluster }).catch(() => undefined)) ?? {};
      return roll?.id === id || queued.includes(id) || (await this.findReport(cluster, id)) !== undefined;
    }
    return false;
  }

  /** Requests a roll, and resolves to its report, whatever the outcome. The same request again attaches to that roll. */
  async roll(
    cluster: string,
    fields: Partial<RollRequest> = {},
    { onEvent = () => {}, signal }: RollOptions = {},
  ): Promise<Report> {
    const { id = newRollId(), kind = 'cluster' } = fields;
    const request = parseInput(rollRequest, { ...fields, id, kind }, 'BadRequest');
    signal?.throwIfAborted();
    parseInput(dnsLabel, cluster, 'BadRequest');
    if (!(fields.id && (await this.attach(cluster, request)))) await this.request(cluster, request);
    return this.follow(cluster, id, onEvent, signal);
  }

  async findReport(cluster: string, id: string): Promise<Report | undefined> {
    const found = await lastStored(this.#bus, streams.reports, subjects.report(token(cluster), token(id)));
    return found === undefined ? undefined : report.parse(found);
  }

  events(
    cluster: string | undefined,
    id: string | undefined,
    options: ReadOptions,
  ): AsyncGenerator<RollEvent> {
    const bus = this.#bus;
    return readClusters(cluster, options, async function* (name, range) {
      for await (const each of read(bus, streams.events, subjects.event(token(name), token(id)), range))
        yield* readable(rollEvent, each);
    });
  }

  reports(cluster: string | undefined, id: string | undefined, options: ReadOptions): AsyncGenerator<Report> {
    const bus = this.#bus;
    return readClusters(cluster, options, async function* (name, range) {
      // Whoever waits for this one report must not wait for ever.
      for await (const each of read(bus, streams.reports, subjects.report(token(name), token(id)), range))
        yield* id === undefined ? readable(report, each) : [parseInput(report, each, 'DamagedState')];
    });
  }

  /** Each report at least once and in order, from where the last reader of this name left off. */
  async *unreadReports(
    name: string,
    { cluster, signal }: { cluster?: string; signal?: AbortSignal } = {},
  ): AsyncGenerator<Report> {
    const bookmark = {
      stream: streams.reports,
      subject: subjects.report(token(cluster), '*'),
      name: parseInput(rollId, name, 'BadRequest'),
    };
    for await (const each of readDurably(this.#bus, bookmark, signal)) yield* readable(report, each);
  }

  async *fleetReports(options: ReadOptions): AsyncGenerator<FleetSummary> {
    for await (const each of read(this.#bus, streams.fleetReports, subjects.fleetReport('*'), options))
      yield* readable(fleetSummary, each);
  }

  /**
   * Passes on a roll's events, past ones too, until its report comes. If this client has made a request
   * under the id and another request has it, this rejects with `IdTaken`.
   */
  async follow(
    cluster: string,
    id: string,
    onEvent: (event: RollEvent) => void = () => {},
    signal?: AbortSignal,
  ): Promise<Report> {
    const asked = this.#asked.get(subjects.report(cluster, id));
    return followRoll(this.#bus, this, { cluster, id, asked }, onEvent, signal);
  }

  #remember(cluster: string, request: RollRequest): void {
    this.#asked.set(subjects.report(cluster, request.id), askedIn(Buffer.from(JSON.stringify(request))));
    for (const key of this.#asked.keys()) {
      if (this.#asked.size <= mostRemembered) break;
      this.#asked.delete(key);
    }
  }

  close(): Promise<void> {
    return this.#bus.close();
  }
}

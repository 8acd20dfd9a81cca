import { busAddress, readLocalNats } from '../../bus/address.ts';
import { Bus } from '../../bus/connection.ts';
import { discover } from '../../bus/discovery.ts';
import { type StreamHealth, serverVersion, streamHealth } from '../../bus/health.ts';
import type { BusAddress } from '../../bus/options.ts';
import { healthSubject } from '../../bus/roles.ts';
import { explain, requireJetStream } from '../../bus/streams.ts';
import { describeCause, type JetStreamState, jetStreamFailure, jetStreamState } from '../../bus/trouble.ts';
import { withClient } from '../../client/with-client.ts';
import { serviceNames, streams } from '../../contract/subjects.ts';
import { hasCode, messageOf } from '../../system/errors.ts';
import { readIfPresent } from '../../system/files.ts';
import { loopback } from '../../system/ports.ts';
import type { Layout } from '../layout.ts';
import { findLogin } from '../login.ts';
import { natsHasRoom } from '../supervisor/nats-store.ts';
import { type Finding, ok, problem, type Verdict, warning } from './finding.ts';

/** Certificates would bear clocks that differ by an hour, but reports that mix two hosts' times bear far less. */
const clockBoundMs = 5000;

async function services(bus: Bus, host: string | undefined): Promise<Verdict> {
  const answers = await discover(bus, 1000, host);
  const hosts = [
    ...new Set(answers.filter(({ name }) => name !== 'roll-scheduler').map((each) => each.host)),
  ];
  const silent = serviceNames.flatMap((name): string[] => {
    const own = answers.filter((each) => each.name === name);
    // A host's login hears no scheduler.
    if (name === 'roll-scheduler') return own.length > 0 || host ? [] : [name];
    return hosts.length === 0
      ? [name]
      : hosts
          .filter((each) => !own.some((answer) => answer.host === each))
          .map((each) => `${name} on ${each}`);
  });
  return silent.length > 0
    ? problem(`no answer from ${silent.join(', ')}`, 'run `baton up` where it belongs')
    : ok(`${answers.length} services answer`);
}

/** Undefined if no scheduler answers, which another check tells. */
async function login(address: BusAddress): Promise<Verdict | undefined> {
  try {
    const { login: name } = await withClient((client) => client.ask('whoami', {}), address);
    if (name) return ok(`reports name this login as ${name}`);
  } catch (error) {
    if (!hasCode(error, 'NotAllowed')) return undefined;
  }
  return warning(
    "NATS does not tell Baton who asks, so reports have no login, and any login can read every cluster's reports",
    'run `baton nats-config` with this release, and restart the server with the accounts that it writes',
  );
}

function jetStream(found: StreamHealth[], { state }: JetStreamState): Verdict {
  if (found.length < Object.keys(streams).length)
    return problem("Baton's streams are missing", 'start roll-scheduler, which makes them');
  const volatile = found.find(({ onDisk }) => !onDisk);
  if (volatile) return problem(`${volatile.name} is kept in memory`, 'make it again with file storage');
  return state === 'sound'
    ? ok("Baton's streams are on disk")
    : warning(
        "Baton's streams are on disk, but NATS did not tell whether JetStream can write to them",
        `let this login ask ${healthSubject}, as the config from \`baton nats-config\` does`,
      );
}

/** A server tells its sync interval to no ordinary login, so only that of `baton up` is known. */
function sync(layout: Layout, own: boolean, found: StreamHealth[]): Verdict {
  const loss = 'a power cut can lose two minutes of acknowledged requests';
  if (own) {
    const always = readIfPresent(layout.path('nats', 'nats.conf'))?.includes('"sync_interval": "always"');
    return always
      ? ok('every write is flushed')
      : warning(`this nats-server has no sync_interval, so ${loss}`, 'use 2.10 or later');
  }
  if (found.length > 0 && found.every(({ replicas }) => replicas >= 3))
    return ok('the streams have three replicas or more');
  return warning(
    `the server's sync_interval cannot be read from here; by default ${loss}`,
    'see that its jetstream block has `sync_interval: always`',
  );
}

function clock([first]: StreamHealth[]): Verdict {
  const offset = first?.clockOffsetMs;
  if (offset === undefined) return warning('NATS did not tell its time', 'see that all machines run NTP');
  const found = `${(Math.abs(offset) / 1000).toFixed(1)}s from that of NATS`;
  return Math.abs(offset) <= clockBoundMs ? ok(found) : problem(found, 'run NTP on both machines');
}

export async function natsFindings(layout: Layout): Promise<Finding[]> {
  const findings: Finding[] = [];
  let bus: Bus | undefined;
  try {
    const address = busAddress(layout, 'operator', process.env);
    const role = process.env.NATS_URL ? undefined : findLogin(layout, process.env)?.role;
    bus = await Bus.connect(address, 'baton doctor');
    findings.push({ check: 'nats', ...ok(`nats-server ${serverVersion(bus)} at ${address.url}`) });
    findings.push({
      check: 'services',
      ...(await services(bus, role?.kind === 'host' ? role.name : undefined)),
    });
    if (role?.kind === 'host')
      return [
        ...findings,
        {
          check: 'jetstream',
          ...warning(
            "a host's login cannot check JetStream or the clock",
            "run this again with an operator's in BATON_NATS_LOGIN",
          ),
        },
      ];
    const health = await jetStreamState(bus);
    if (health.state === 'failed') throw jetStreamFailure(describeCause(health.cause));
    const own = address.url === `nats://${loopback}:${readLocalNats(layout)?.port}`;
    if (own && !natsHasRoom(layout))
      throw jetStreamFailure(`JetStream has no room in ${layout.path('nats')}`);
    await requireJetStream(bus).catch(explain(bus));
    const found = await streamHealth(bus).catch(explain(bus));
    // The scheduler's login is no person's, and has no name in reports.
    const named = role?.kind === 'scheduler' ? undefined : await login(address);
    return [
      ...findings,
      ...(named ? [{ check: 'login', ...named }] : []),
      { check: 'jetstream', ...jetStream(found, health) },
      { check: 'sync', ...sync(layout, own, found) },
      { check: 'clock', ...clock(found) },
    ];
  } catch (error) {
    const [found = '', remedy = "check NATS's settings and its log"] =
      messageOf(error).split(/: (?=(?:run|check|enable) )/);
    return [...findings, { check: bus ? 'jetstream' : 'nats', ...problem(found, remedy) }];
  } finally {
    await bus?.close();
  }
}

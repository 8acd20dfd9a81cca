// NATS checks the subject that a login publishes to. It does not check a request's reply subject, nor the subject
// that a consumer delivers to. But both stay inside one account, so accounts decide what a login can reach.
import { longestCallMs } from '../contract/api.ts';
import { inboxOf, type Person, type Role } from '../contract/role.ts';
import { subjects } from '../contract/subjects.ts';
import { healthSubject, permissionsOf, reachOf, resultStreams } from './roles.ts';

export const accountNames = {
  /** The scheduler's login, its buckets and the requests' stream. Nobody else can make a consumer here. */
  scheduler: 'baton-scheduler',
  /**
   * The streams of events and reports, and no login. A consumer delivers only to a subject that someone has subscribed
   * to by its exact name, and logins can subscribe to nothing here but their inboxes.
   */
  results: 'baton-results',
  hosts: 'baton-hosts',
  system: 'SYS',
} as const;
const { scheduler, results, hosts, system } = accountNames;

/** A role, and how it logs in. */
export interface User {
  role: Role;
  login: { nkey: string } | { user: string; password: string };
}

interface Import {
  /** With `service`, the importer sends and gets the answers. With `stream`, it listens. */
  kind: 'service' | 'stream';
  account: string;
  subject: string;
  /** The subject's name in the importer's account, if that is another. */
  to?: string;
}

const sendsTo = (account: string, ...all: string[]): Import[] =>
  all.map((subject) => ({ kind: 'service', account, subject }));
const listensTo = (account: string, ...all: string[]): Import[] =>
  all.map((subject) => ({ kind: 'stream', account, subject }));

const resultSubjects = [subjects.event('*', '*'), subjects.report('*', '*'), subjects.fleetReport('*')];

/** The scheduler has a JetStream of its own, so its calls about the results' streams are led around that. */
const detour = '_BATON_RESULTS';
const detours = Object.fromEntries(
  resultStreams
    .flatMap((stream) => [
      `STREAM.*.${stream}`,
      `STREAM.MSG.*.${stream}`,
      `CONSUMER.*.${stream}`,
      `CONSUMER.*.${stream}.>`,
      `CONSUMER.*.CREATE.${stream}.>`,
      `CONSUMER.MSG.*.${stream}.>`,
    ])
    .map((call) => [`$JS.API.${call}`, `${detour}.${call.replace('*', '$$1')}`]),
);

const schedulerImports: Import[] = [
  ...sendsTo(results, ...resultSubjects, ...reachOf.acknowledgements),
  { kind: 'service', account: results, subject: '$JS.API.>', to: `${detour}.>` },
  ...sendsTo(hosts, ...reachOf.discovery),
  ...listensTo(hosts, subjects.reply('>'), subjects.pong('*')),
  ...sendsTo(system, healthSubject),
];

/** An account imports exactly what its login may publish, so a reply subject can do nothing that the login cannot. */
function importsOf(role: Person): Import[] {
  const inboxes = [`${inboxOf(role)}.>`, ...(role.clusters ? [] : ['_INBOX.>'])];
  return [
    ...sendsTo(scheduler, ...reachOf.scheduler(role), ...reachOf.discovery),
    ...sendsTo(results, ...reachOf.results, ...reachOf.acknowledgements),
    ...sendsTo(system, healthSubject),
    ...listensTo(scheduler, ...resultSubjects, subjects.pong('*')),
    ...listensTo(hosts, subjects.pong('*')),
    ...listensTo(results, ...inboxes),
  ];
}

function exportOf({ kind, subject }: Import): object {
  if (kind === 'stream') return { stream: subject };
  // A call without an envelope is answered when its work is done.
  if (subject.startsWith(subjects.api)) return { service: subject, response_threshold: `${longestCallMs}ms` };
  const manyAnswers = /^\$(SRV\.|JS\.API\.(>|CONSUMER\.MSG\.NEXT\.))/.test(subject);
  return { service: subject, ...(manyAnswers && { response_type: 'stream' }) };
}

const isPerson = (role: Role): role is Person => role.kind !== 'scheduler' && role.kind !== 'host';

function accountOf(role: Role): string {
  if (isPerson(role)) return `baton-${role.kind}-${role.name}`;
  return role.kind === 'host' ? hosts : scheduler;
}

/** The account that keeps a stream or a bucket's stream. */
export function keeperOf(stream: string): string {
  return resultStreams.includes(stream) ? results : scheduler;
}

/** The `accounts` block of a server's config. */
export function accountsFor(users: User[]): Record<string, object> {
  const people = users.map(({ role }) => role).filter(isPerson);
  const accounts: [name: string, imports: Import[], settings?: object][] = [
    [system, []],
    [results, [], { jetstream: 'enabled' }],
    [scheduler, schedulerImports, { jetstream: 'enabled', mappings: detours }],
    [hosts, listensTo(scheduler, subjects.host('*', '>'))],
    ...people.map((role): [string, Import[]] => [accountOf(role), importsOf(role)]),
  ];
  const wanted = new Map(
    accounts
      .flatMap(([, imports]) => imports)
      .map((each) => [`${each.kind} ${each.account} ${each.subject}`, each]),
  );
  return Object.fromEntries(
    accounts.map(([name, imports, settings]) => [
      name,
      {
        ...settings,
        users: users
          .filter(({ role }) => accountOf(role) === name)
          .map(({ role, login }) => ({ ...login, permissions: permissionsOf(role) })),
        exports: [...wanted.values()].filter(({ account }) => account === name).map(exportOf),
        imports: imports.map(({ kind, account, subject, to }) => ({ [kind]: { account, subject }, to })),
      },
    ]),
  );
}

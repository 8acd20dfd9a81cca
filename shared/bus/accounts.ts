// NATS checks the subject that a login publishes to. It does not check a request's reply subject, nor the subject
// that a consumer delivers to. But both stay inside one account, so accounts decide what a login can reach.

import { longestCallMs } from '../contract/api.ts';
import { inboxOf, type Person, type Role } from '../contract/role.ts';
import { subjects } from '../contract/subjects.ts';
import { limitedPrefix, passedPull } from './limited-reads.ts';
import { loginOf, readSubject } from './logins.ts';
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
  /** For the one person of Baton's own NATS. Its subjects need no renaming, which an earlier release would not follow. */
  isSole?: boolean;
}

interface Import {
  /** With `service`, the importer sends and gets the answers. With `stream`, it listens. */
  kind: 'service' | 'stream';
  account: string;
  subject: string;
  /** The subject's name in the importer's account, if that is another. */
  to?: string;
  /** What the importer's account puts before the subject. */
  prefix?: string;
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
  ...sendsTo(results, ...resultSubjects, ...reachOf.acknowledgements, ...reachOf.flowControl),
  { kind: 'service', account: results, subject: '$JS.API.>', to: `${detour}.>` },
  ...sendsTo(hosts, ...reachOf.discovery),
  ...listensTo(hosts, subjects.reply('>'), subjects.pong('*')),
  ...sendsTo(system, healthSubject),
];

/** A pull that the scheduler passes on keeps its reply subject, so the messages go straight to the login's inbox. */
const resultsImports = resultStreams.map(
  (stream): Import => ({
    kind: 'stream',
    account: scheduler,
    subject: passedPull(stream, '*'),
    to: `$JS.API.CONSUMER.MSG.NEXT.${stream}.*`,
  }),
);

/** The calls with which a login reads stored messages, by the account that keeps them. */
const reads = { requests: reachOf.requests, results: [...reachOf.results, ...reachOf.acknowledgements] };

/** A limited login hears only of its own clusters, and its reads go by way of the scheduler. */
function readsOf(role: Person): Import[] {
  const { clusters } = role;
  const inbox = `${inboxOf(role)}.>`;
  if (clusters) {
    const own = [...new Set(clusters)].flatMap((each) => [
      subjects.event(each, '*'),
      subjects.report(each, '*'),
    ]);
    return [...listensTo(scheduler, ...own, inbox), ...listensTo(results, inbox)];
  }
  return [
    ...sendsTo(scheduler, ...reads.requests),
    ...sendsTo(results, ...reads.results),
    ...listensTo(scheduler, ...resultSubjects),
    ...listensTo(results, inbox, '_INBOX.>'),
  ];
}

/** An account imports exactly what its login may publish, so a reply subject can do nothing that the login cannot. */
function importsOf(role: Person, isSole: boolean | undefined): Import[] {
  const orders = sendsTo(scheduler, ...reachOf.orders(role));
  const signed = (order: Import): Import => ({
    ...order,
    subject: subjects.from(loginOf(role), order.subject),
    to: order.subject,
  });
  return [
    ...(isSole ? orders : orders.map(signed)),
    ...readsOf(role),
    ...sendsTo(scheduler, ...reachOf.discovery),
    ...sendsTo(results, ...reachOf.overview, ...reachOf.flowControl),
    ...sendsTo(system, healthSubject),
    ...listensTo(scheduler, subjects.pong('*')),
    ...listensTo(hosts, subjects.pong('*')),
  ];
}

/** The scheduler listens to a limited login's reads and does not serve them, so that it learns their reply subjects. */
function limitedReadsOf(role: Person): Import[] {
  const calls = listensTo(accountOf(role), ...reads.requests, ...reads.results);
  return calls.map((each) => ({ ...each, prefix: limitedPrefix(role) }));
}

function exportOf({ kind, subject }: Import): object {
  if (kind === 'stream') return { stream: subject };
  // A call without an envelope is answered when its work is done.
  if (readSubject(subject).subject.startsWith(subjects.api))
    return { service: subject, response_threshold: `${longestCallMs}ms` };
  const manyAnswers = /^\$(SRV\.|JS\.API\.(>|CONSUMER\.MSG\.NEXT\.))/.test(subject);
  return { service: subject, ...(manyAnswers && { response_type: 'stream' }) };
}

const isPerson = (role: Role): role is Person => role.kind !== 'scheduler' && role.kind !== 'host';

function accountOf(role: Role): string {
  if (isPerson(role)) return `baton-${loginOf(role)}`;
  return role.kind === 'host' ? hosts : scheduler;
}

/** The account that keeps a stream or a bucket's stream. */
export function keeperOf(stream: string): string {
  return resultStreams.includes(stream) ? results : scheduler;
}

/** The `accounts` block of a server's config. */
export function accountsFor(users: User[]): Record<string, object> {
  const people = users.flatMap(({ role, isSole }) => (isPerson(role) ? { role, isSole } : []));
  const limitedReads = people.flatMap(({ role }) => (role.clusters ? limitedReadsOf(role) : []));
  const accounts: [name: string, imports: Import[], settings?: object][] = [
    [system, []],
    [results, resultsImports, { jetstream: 'enabled' }],
    [scheduler, [...schedulerImports, ...limitedReads], { jetstream: 'enabled', mappings: detours }],
    [hosts, listensTo(scheduler, subjects.host('*', '>'))],
    ...people.map(({ role, isSole }): [string, Import[]] => [accountOf(role), importsOf(role, isSole)]),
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
        imports: imports.map(({ kind, account, subject, to, prefix }) => ({
          [kind]: { account, subject },
          to,
          prefix,
        })),
      },
    ]),
  );
}

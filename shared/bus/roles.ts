import { streams, subjects } from '../contract/subjects.ts';

export type Role =
  | { kind: 'scheduler' }
  | { kind: 'host'; name: string }
  /** Without `clusters`, all of them. */
  | { kind: 'operator' | 'roller' | 'reader'; name: string; clusters?: string[] };

interface Rights {
  allow?: string[];
  deny?: string[];
}

/** Where a role gets its replies. Other clients use `_INBOX`. */
export function inboxOf(role: Role): string {
  return role.kind === 'scheduler' ? '_BATON.scheduler' : `_BATON.${role.kind}.${role.name}`;
}

/** A consumer delivers to any subject that its maker names, so none may be made on the stream that operators write. */
const readStreams = [
  '$JS.API.INFO',
  '$JS.API.STREAM.NAMES',
  '$JS.API.STREAM.LIST',
  ...Object.values(streams).flatMap((stream) => [
    `$JS.API.STREAM.INFO.${stream}`,
    `$JS.API.STREAM.MSG.GET.${stream}`,
  ]),
  ...[streams.events, streams.reports, streams.fleetReports].flatMap((stream) => [
    ...['CREATE', 'NAMES', 'LIST'].map((verb) => `$JS.API.CONSUMER.${verb}.${stream}`),
    ...['CREATE', 'DURABLE.CREATE', 'INFO', 'DELETE', 'MSG.NEXT'].map(
      (verb) => `$JS.API.CONSUMER.${verb}.${stream}.>`,
    ),
    `$JS.ACK.${stream}.>`,
    `$JS.FC.${stream}.>`,
    // In their second form these begin with a domain and an account. An ack of that form has at least two more
    // tokens than one of the first, and counting them keeps the wildcards from matching another stream's acks.
    `$JS.ACK.*.*.${stream}.*.*.*.*.*.>`,
    `$JS.FC.*.*.${stream}.*.>`,
  ]),
];

const reader = { ofCluster: ['get', 'status', 'logs', 'backups'], general: ['fleets'] };
const roller = {
  ofCluster: [...reader.ofCluster, 'plan', 'rehearse', 'promote', 'abort', 'backup'],
  general: [...reader.general, 'rollFleet', 'steerFleet'],
};
const operator = {
  ofCluster: [...roller.ofCluster, 'apply', 'delete', 'restore', 'recover'],
  general: [...roller.general, 'cordon', 'forgetHost'],
};
const grantedVerbs = { reader, roller, operator };

function operatorRights(role: Extract<Role, { clusters?: string[] }>): {
  publish: Rights;
  subscribe: Rights;
} {
  const { kind, clusters } = role;
  const scope = clusters ?? ['*'];
  const { ofCluster, general } = grantedVerbs[kind];
  // These reach all clusters.
  const verbs = ['list', 'hosts', ...(clusters ? [] : general)];
  const allow = [
    ...scope.flatMap((cluster) => ofCluster.map((verb) => `${subjects.api}.${verb}.${cluster}`)),
    ...(kind === 'reader' ? [] : (clusters ?? ['>']).map(subjects.request)),
    ...verbs.map((verb) => `${subjects.api}.${verb}`),
    subjects.ping,
    '$SRV.>',
    ...readStreams,
  ];
  const subscribe = clusters
    ? { allow: [`${inboxOf(role)}.>`, 'baton.rolls.>', subjects.pong('*')] }
    : {
        deny: [
          'baton.host.>',
          subjects.reply('>'),
          `${subjects.api}.>`,
          `${inboxOf({ kind: 'scheduler' })}.>`,
          '$KV.>',
          '$JS.>',
        ],
      };
  return { publish: { allow }, subscribe };
}

/**
 * A role's permissions, as nats-server takes them. None has `allow_responses`: a client that can send
 * itself a request could then publish to any subject, by naming that as the reply.
 */
export function permissionsOf(role: Role): { publish: Rights; subscribe: Rights } {
  if (role.kind === 'scheduler') return { publish: { allow: ['>'] }, subscribe: { allow: ['>'] } };
  if (role.kind !== 'host') return operatorRights(role);
  const discovery = [subjects.ping, subjects.pong(role.name)];
  return {
    // `_INBOX` is for its answers to `nats micro`.
    publish: { allow: [`${subjects.reply(role.name)}.>`, ...discovery, '_INBOX.>'] },
    subscribe: { allow: [subjects.host(role.name, '>'), ...discovery, '$SRV.>'] },
  };
}

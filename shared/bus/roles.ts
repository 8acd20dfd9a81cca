import { inboxOf, type Person, type Role } from '../contract/role.ts';
import { streams, subjects } from '../contract/subjects.ts';

interface Rights {
  allow?: string[];
  deny?: string[];
}

/** Asks for the server's own health check. */
export const healthSubject = '$SYS.REQ.SERVER.PING.HEALTHZ';

/** The streams on which people may make consumers. */
export const resultStreams: string[] = [streams.events, streams.reports, streams.fleetReports];

const lookAt = (stream: string): string[] => [
  `$JS.API.STREAM.INFO.${stream}`,
  `$JS.API.STREAM.MSG.GET.${stream}`,
];

const reader = { ofCluster: ['get', 'status', 'logs', 'backups'], general: ['fleets', 'channels'] };
const roller = {
  ofCluster: [...reader.ofCluster, 'plan', 'rehearse', 'rehearseRestore', 'promote', 'abort', 'backup'],
  general: [...reader.general, 'rollFleet', 'steerFleet', 'steerChannel'],
};
const keyVerbs = ['issue', 'credentials', 'revoke', 'rotate'];
const operator = {
  ofCluster: [...roller.ofCluster, 'apply', 'delete', 'restore', 'recover', 'move', 'rebuild', ...keyVerbs],
  general: [...roller.general, 'cordon', 'forgetHost', 'planFiles', 'stageFile', 'applyFiles'],
};
const grantedVerbs = { reader, roller, operator };

function ordersOf({ kind, clusters }: Person): string[] {
  const scope = clusters ?? ['*'];
  const { ofCluster, general } = grantedVerbs[kind];
  // These reach all clusters.
  const verbs = ['whoami', 'list', 'hosts', 'versions', ...(clusters ? [] : general)];
  return [
    ...scope.flatMap((cluster) => ofCluster.map((verb) => `${subjects.api}.${verb}.${cluster}`)),
    ...(kind === 'reader' ? [] : (clusters ?? ['>']).map(subjects.request)),
    ...verbs.map((verb) => `${subjects.api}.${verb}`),
  ];
}

/** What a person may publish to, by where it goes. */
export const reachOf = {
  orders: (role: Person): string[] => [...new Set(ordersOf(role))],
  requests: lookAt(streams.requests),
  discovery: [subjects.ping, '$SRV.>'],
  /** These show nothing of any cluster. */
  overview: ['$JS.API.INFO', '$JS.API.STREAM.NAMES', '$JS.API.STREAM.LIST'],
  // Consumers cannot be listed: whoever knows a consumer's name can change what it delivers.
  results: resultStreams.flatMap((stream) => [
    ...lookAt(stream),
    `$JS.API.CONSUMER.CREATE.${stream}`,
    ...['CREATE', 'DURABLE.CREATE', 'INFO', 'DELETE', 'MSG.NEXT'].map(
      (verb) => `$JS.API.CONSUMER.${verb}.${stream}.>`,
    ),
  ]),
  // In their second form these begin with a domain and an account. An ack of that form has at least two more
  // tokens than one of the first, and counting them keeps the wildcards from matching another stream's acks.
  acknowledgements: resultStreams.flatMap((stream) => [
    `$JS.ACK.${stream}.>`,
    `$JS.ACK.*.*.${stream}.*.*.*.*.*.>`,
  ]),
  flowControl: resultStreams.flatMap((stream) => [`$JS.FC.${stream}.>`, `$JS.FC.*.*.${stream}.*.>`]),
};

function operatorRights(role: Person): { publish: Rights; subscribe: Rights } {
  const { clusters } = role;
  const { orders, ...others } = reachOf;
  const allow = [...orders(role), ...Object.values(others).flat(), healthSubject];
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
    // `_R_` is for its answers to `nats micro`, which asks from another account.
    publish: { allow: [`${subjects.reply(role.name)}.>`, ...discovery, '_R_.>'] },
    subscribe: { allow: [subjects.host(role.name, '>'), ...discovery, '$SRV.>'] },
  };
}

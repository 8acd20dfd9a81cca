// The paths that the front answers itself.
import type { OutgoingHttpHeaders } from 'node:http';
import { batonPaths } from '../../../shared/host/terminator/protocol.ts';
import { type Call, refuse } from './call.ts';
import { readyAgeHeader } from './peer.ts';
import type { Router } from './router.ts';
import type { WriteHold } from './write-hold.ts';

/** How long a health check waits for the server. A peer is answered before it would take this front for frozen. */
const patienceMs = { client: 2000, peer: 900 };

interface OwnPath {
  methods: string[];
  isPublic?: boolean;
  serve(call: Call): void | Promise<void>;
}

function reply(call: Call, status: number, line: string, headers: OutgoingHttpHeaders): void {
  if (call.isOver()) return;
  const body = `${line}\n`;
  call.respond(status, {
    ...headers,
    'cache-control': 'no-store',
    'content-length': Buffer.byteLength(body),
  });
  call.body?.resume();
  if (!call.out.writableEnded) call.out.end(body);
}

async function answerHealth(call: Call, { failover }: Router): Promise<void> {
  const isPeer = call.caller.hops !== undefined;
  const problem = await failover.problem(patienceMs[isPeer ? 'peer' : 'client']);
  const age = Math.round(performance.now() - failover.own.checkup.passedAt);
  reply(call, problem ? 503 : 200, problem ?? 'ok', {
    'content-type': 'text/plain; charset=utf-8',
    ...(isPeer && { [readyAgeHeader]: String(age) }),
  });
}

function answerLineup(call: Call, { lineup }: Router): void {
  if (lineup) reply(call, 200, JSON.stringify(lineup), { 'content-type': 'application/json' });
  else refuse(call, 404, 'this cluster has never had a second host, so it has no lineup');
}

async function guard(call: Call, path: string, { methods, isPublic, serve }: OwnPath): Promise<void> {
  const { user, validUntil = 0 } = call.caller.identity ?? {};
  const groups = Date.now() > validUntil ? undefined : user?.groups;
  if (!isPublic && !groups?.includes('system:masters'))
    return refuse(call, groups ? 403 : 401, `${path} needs a client certificate in the group system:masters`);
  if (!methods.includes(call.method))
    return refuse(call, 405, `${path} takes only ${methods.join(' and ')}`, { allow: methods.join(', ') });
  await serve(call);
}

/** Returns the function that answers a call, or gives undefined if the path is a server's. */
export function ownPaths(
  router: Router,
  hold: WriteHold,
): (call: Call, path: string) => Promise<void> | undefined {
  const paths = new Map<string, OwnPath>([
    [
      batonPaths.health,
      { methods: ['GET', 'HEAD'], isPublic: true, serve: (call) => answerHealth(call, router) },
    ],
    [batonPaths.lineup, { methods: ['GET'], serve: (call) => answerLineup(call, router) }],
    [batonPaths.hold, { methods: ['POST'], serve: (call) => hold.serve(call) }],
  ]);
  return (call, path) => {
    const found = paths.get(path);
    return found && guard(call, path, found);
  };
}

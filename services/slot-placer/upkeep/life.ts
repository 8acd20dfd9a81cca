// Checks the members for life. Each is asked something that it answers without other members. Otherwise a
// hung store would get the server that waits for it ended too.

import { once } from 'node:events';
import type { ClientHttp2Session } from 'node:http2';
import { connect } from 'node:net';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { wholeStack } from '../../../shared/control-plane/stack.ts';
import { bridge } from '../../../shared/control-plane/stores/bridge.ts';
import { isSpare } from '../../../shared/control-plane/stores/change/other-store.ts';
import { callsOn, connectToStore } from '../../../shared/control-plane/stores/grpc.ts';
import type { MemberRecord } from '../../../shared/host/record.ts';
import { vaultFiles } from '../../../shared/host/vault.ts';
import type { Api } from '../../../shared/kube/api.ts';
import { encode } from '../../../shared/kube/protobuf.ts';
import { closeOf } from '../../../shared/system/close.ts';
import { page } from '../../../shared/system/page.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { askOver, tether } from '../../../shared/system/tethers.ts';
import type { Ask, Charge } from '../../../shared/system/vigils.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The answer is not read, so the request needs no HTTP client, which would cost five times as much. */
function overHttps(open: () => Api, path: string, member: MemberRecord, ended: AbortSignal): Ask {
  const request = `GET ${path} HTTP/1.1\r\nHost: ${loopback}\r\nUser-Agent: baton\r\n\r\n`;
  // An opaque member's port may belong to its child, and outlive it.
  return askOver(() => open().connect(), request, ended, member.opaque ? undefined : member.instance);
}

function overGrpc(slot: Slot, { name, instance }: MemberRecord, method: string, ended: AbortSignal): Ask {
  let session: ClientHttp2Session | undefined;
  ended.addEventListener('abort', () => session?.destroy());
  return async (signal) => {
    if (!session || session.destroyed || session.closed)
      session = connectToStore(slot, `https://${loopback}:${slot.port(name)}`).once('connect', (opened) =>
        tether(instance, closeOf(opened)),
      );
    // etcd reads this from its own file. kine would ask Postgres, but refuses a serializable read at once.
    const request = encode({ 1: '/baton/life', 7: 1 });
    return callsOn(session)(method, request, signal);
  };
}

/** The first message of Postgres's protocol, which asks for TLS and needs no login. */
const sslRequest = Buffer.from('0000000804d2162f', 'hex');

async function knockAtPostgres(slot: Slot, signal: AbortSignal): Promise<void> {
  const socket = connect({ host: loopback, port: slot.port('postgres') });
  socket.write(sslRequest);
  await once(socket, 'readable', { signal }).finally(() => socket.destroy());
}

/** How to ask a member for a sign of life. A member without a port is ended only if its process is suspended. */
function askOf(slot: Slot, member: MemberRecord, ended: AbortSignal): Ask | undefined {
  const { name, role } = member;
  if (role === 'server') return overHttps(() => slot.api(), '/livez/ping', member, ended);
  if (name === 'etcd' || name === 'kine') return overGrpc(slot, member, 'KV/Range', ended);
  if (name === bridge.name) return overGrpc(slot, member, 'Bridge/Life', ended);
  if (name === 'postgres') return (signal) => knockAtPostgres(slot, signal);
  const port = wholeStack(slot.config, slot.record)
    .find((each) => each.name === name)
    ?.ports.at(-1);
  if (!port || role === 'link') return undefined;
  if (role === 'addon') return (signal) => page(slot.port(port), '/readyz', signal);
  if (role === 'tunnel') return (signal) => page(slot.port(port), '/healthz', signal);
  const [path, ca] = role === 'vault' ? ['/v1/sys/seal-status', vaultFiles.ca] : ['/healthz'];
  return overHttps(() => slot.apiAt(port, ca), path, member, ended);
}

/** The serving members. A slot that is being placed or retired is left out, since the roll has bounds for it. */
export function chargesOf(cluster: Cluster): Charge[] {
  const { record } = cluster;
  if (record.state !== 'running') return [];
  return record.members
    .filter(
      ({ name, ready, slot = record.activeSlot }) => ready && slot === record.activeSlot && !isSpare(name),
    )
    .map((member) => ({
      id: member.instance,
      name: member.name,
      labels: { cluster: cluster.name, member: member.name },
      asker: (ended) => askOf(new Slot(cluster), member, ended),
    }));
}

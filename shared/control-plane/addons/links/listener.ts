import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { LinkName } from '../../../contract/cluster.ts';
import { type SlotName, slot as slots } from '../../../contract/fields.ts';
import { type ClusterRecord, frontAddress, listenerName, ticketOf } from '../../../host/record.ts';
import { BatonError, messageOf } from '../../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../../system/files.ts';
import { lastWords } from '../../../system/logs.ts';
import { loopback } from '../../../system/ports.ts';
import type { Member } from '../../members/member.ts';
import { toolPrograms } from '../../members/programs.ts';
import type { Slot } from '../../members/slot.ts';
import { sameKey, ticketForPorts } from './ticket.ts';

/** Where a link's slot listens, on UDP. */
export function listenerAddress(
  { front, shared }: ClusterRecord,
  link: LinkName,
  linkSlot: SlotName,
): string {
  return `${front.bindAddress}:${shared.ports[listenerName(link, linkSlot)]}`;
}

function secretOf(slot: Slot, link: LinkName): string {
  const path = slot.pki(`link-${link}.key`);
  if (existsSync(path)) return readFileSync(path, 'utf8');
  if (slot.record.links?.[link])
    throw new BatonError(
      'DamagedState',
      `${path} is missing: restore it, since a new key would void every ticket`,
    );
  replaceFile(path, randomBytes(32).toString('hex'));
  return secretOf(slot, link);
}

function publish(slot: Slot, link: LinkName, linkSlot: SlotName, printed: string): void {
  const { front } = slot.record;
  const ports = slots.options.map((each) => slot.port(listenerName(link, each)));
  let ticket: string;
  try {
    ticket = ticketForPorts(printed, ports, [
      front.bindAddress === '0.0.0.0' ? front.advertiseAddress : front.bindAddress,
    ]);
  } catch (error) {
    throw new BatonError(
      'GateFailed',
      `dumbpipe printed a ticket that Baton cannot read: ${messageOf(error)}`,
    );
  }
  const before = ticketOf(slot.record, link);
  if (before && !sameKey(before, ticket))
    throw new BatonError('GateFailed', `the listener of link ${link} does not use the link's key`);
  slot.cluster.update((draft) => {
    const { activeSlot = linkSlot, tickets } = draft.links?.[link] ?? {};
    draft.links = { ...draft.links, [link]: { activeSlot, tickets: { ...tickets, [linkSlot]: ticket } } };
  });
}

/** One slot of a link: a dumbpipe that lets a client behind NAT reach a service by its ticket. */
export function listener(link: LinkName, linkSlot: SlotName): Member {
  const name = listenerName(link, linkSlot);
  return {
    name,
    role: 'link',
    link: { name: link, slot: linkSlot },
    shared: true,
    listens: true,
    udp: true,
    // The first ticket already names both.
    ports: slots.options.map((each) => listenerName(link, each)),
    dials: link === 'openbao' ? ['vault'] : [],
    async findPrograms(host, _, context) {
      const { dumbpipe } = await toolPrograms(host, 'dumbpipe', context);
      return dumbpipe ? { [name]: dumbpipe } : {};
    },
    async prepare(slot) {
      const { host, port } =
        link === 'openbao' ? { host: loopback, port: slot.port('vault') } : frontAddress(slot.record);
      return {
        program: slot.program(name).path,
        args: [
          'listen-tcp',
          `--host=${host}:${port}`,
          `--ipv4-addr=${listenerAddress(slot.record, link, linkSlot)}`,
        ],
        env: { IROH_SECRET: secretOf(slot, link) },
        // Only at SIGINT does it tell its clients that it is going.
        stopSignal: 'SIGINT',
      };
    },
    gate: {
      async probe({ slot, logPath }) {
        const printed = /dumbpipe connect-tcp (\S+)\n/.exec(readIfPresent(logPath) ?? '')?.[1];
        if (!printed) return `it has not printed a ticket: ${lastWords(logPath)}`;
        publish(slot, link, linkSlot, printed);
        return undefined;
      },
    },
  };
}

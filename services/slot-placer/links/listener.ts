import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { LinkName } from '../../../shared/contract/cluster.ts';
import { type Slot, slot as slots } from '../../../shared/contract/fields.ts';
import { BatonError, messageOf } from '../../../shared/errors.ts';
import { type ClusterRecord, frontAddress, listenerName, ticketOf } from '../../../shared/host/record.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { lastWords } from '../../../shared/system/logs.ts';
import { loopback } from '../../../shared/system/ports.ts';
import type { Member, Site } from '../members/member.ts';
import { toolPrograms } from '../programs.ts';
import { sameKey, ticketForPorts } from './ticket.ts';

/** Where a link's slot listens, on UDP. */
export function listenerAddress({ front, shared }: ClusterRecord, link: LinkName, slot: Slot): string {
  return `${front.bindAddress}:${shared.ports[listenerName(link, slot)]}`;
}

function secretOf(site: Site, link: LinkName): string {
  const path = site.pki(`link-${link}.key`);
  if (existsSync(path)) return readFileSync(path, 'utf8');
  if (site.record.links?.[link])
    throw new BatonError(
      'DamagedState',
      `${path} is missing: restore it, since a new key would void every ticket`,
    );
  replaceFile(path, randomBytes(32).toString('hex'));
  return secretOf(site, link);
}

function publish(site: Site, link: LinkName, slot: Slot, printed: string): void {
  const { front } = site.record;
  const ports = slots.options.map((each) => site.port(listenerName(link, each)));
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
  const before = ticketOf(site.record, link);
  if (before && !sameKey(before, ticket))
    throw new BatonError('GateFailed', `the listener of link ${link} does not use the link's key`);
  site.cluster.update((draft) => {
    const { activeSlot = slot, tickets } = draft.links?.[link] ?? {};
    draft.links = { ...draft.links, [link]: { activeSlot, tickets: { ...tickets, [slot]: ticket } } };
  });
}

/** One slot of a link: a dumbpipe that lets a client behind NAT reach a service by its ticket. */
export function listener(link: LinkName, slot: Slot): Member {
  const name = listenerName(link, slot);
  return {
    name,
    role: 'link',
    link: { name: link, slot },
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
    async prepare(site) {
      const { host, port } =
        link === 'openbao' ? { host: loopback, port: site.port('vault') } : frontAddress(site.record);
      return {
        program: site.program(name).path,
        args: [
          'listen-tcp',
          `--host=${host}:${port}`,
          `--ipv4-addr=${listenerAddress(site.record, link, slot)}`,
        ],
        env: { IROH_SECRET: secretOf(site, link) },
        // Only at SIGINT does it tell its clients that it is going.
        stopSignal: 'SIGINT',
      };
    },
    gate: {
      async probe({ site, logPath }) {
        const printed = /dumbpipe connect-tcp (\S+)\n/.exec(readIfPresent(logPath) ?? '')?.[1];
        if (!printed) return `it has not printed a ticket: ${lastWords(logPath)}`;
        publish(site, link, slot, printed);
        return undefined;
      },
    },
  };
}

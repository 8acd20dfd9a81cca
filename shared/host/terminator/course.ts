// What a terminator is told, read from the record and from the command line that each server really has.

import * as z from 'zod';
import type { SlotName } from '../../contract/fields.ts';
import { hasFeature, listIn, valueIn, valuesIn } from '../../contract/flags.ts';
import { frontAt } from '../../contract/lineup.ts';
import { minorsBetween } from '../../contract/version.ts';
import { readStored } from '../../system/stored.ts';
import { serverFiles } from '../access.ts';
import { caNames, trustFileOf } from '../keys.ts';
import type { Layout } from '../layout.ts';
import {
  backendOf,
  bindingsOf,
  type ClusterRecord,
  isDiverted,
  serverOf,
  serverSettingsOf,
  servingPeers,
  slotOf,
} from '../record.ts';
import type { Course, KeyFiles, Server } from './protocol.ts';

export function serverIn(record: ClusterRecord, slot: SlotName, args = serverOf(record, slot)?.args): Server {
  const spec = serverSettingsOf(slotOf(record, slot));
  const member = serverOf(record, slot);
  const headers = (flag: string): string[] =>
    (listIn(args, `requestheader-${flag}`) ?? []).map((name) => name.toLowerCase());
  return {
    slot,
    backend: backendOf(record, slot),
    process: member?.ready ? member.instance : undefined,
    requestHeaders: {
      user: headers('username-headers'),
      uid: headers('uid-headers'),
      group: headers('group-headers'),
      extraPrefixes: headers('extra-headers-prefix'),
      allowedNames: listIn(args, 'requestheader-allowed-names') ?? [],
      othersGiveUids: listIn(spec.args?.apiserver, 'requestheader-uid-headers') !== undefined,
    },
    readsUids: hasFeature(spec, 'AllowParsingUserUIDFromCertAuth'),
    compressesWatches: hasFeature(spec, 'WatchListCompression'),
  };
}

/** Reads `CERTIFICATE,KEY` or `CERTIFICATE,KEY:NAME,NAME`. */
function namedCertificate(value: string): KeyFiles['named'][number] {
  const [, files = '', names = ''] = /^([^:]*):?(.*)$/s.exec(value) ?? [];
  const items = (list: string): string[] => list.split(',').flatMap((item) => item.trim() || []);
  const [certificate = '', key = ''] = items(files);
  return { certificate, key, names: items(names) };
}

const storedUnit = z.object({ args: z.array(z.string()) });

/** A replica may have no server. Its front then goes by the command line that the server had, or would have. */
export function serverArgsOf(layout: Layout, record: ClusterRecord): string[] | undefined {
  const { name, activeSlot, replica } = record;
  const args = serverOf(record)?.args;
  if (args || !replica) return args;
  return readStored(layout.memberUnit(name, activeSlot, 'kube-apiserver'), storedUnit.parse)?.args;
}

export function courseOf(layout: Layout, record: ClusterRecord): Course {
  const { name, activeSlot, roll, replica } = record;
  const { version, store } = slotOf(record).spec;
  const args = serverArgsOf(layout, record);
  return {
    active: serverIn(record, activeSlot, args),
    keys: {
      serving: layout.slot(name, activeSlot, serverFiles.serving),
      proxy: layout.slot(name, activeSlot, serverFiles.proxy),
      serverCa: trustFileOf(layout, record, caNames.server),
      clientCa: trustFileOf(layout, record, caNames.client),
      requestHeaderCa: trustFileOf(layout, record, caNames.requestHeader),
      named: valuesIn(args, 'tls-sni-cert-key').map(namedCertificate),
    },
    revocations: layout.pki(name, ''),
    tls: {
      minVersion: valueIn(args, 'tls-min-version'),
      cipherSuites: listIn(args, 'tls-cipher-suites'),
      curves: listIn(args, 'tls-curve-preferences'),
    },
    credentialIds: minorsBetween('v1.32.0', version) >= 0,
    slotsLag: store.kind === 'kine',
    roll: roll?.id,
    bindings: bindingsOf(record),
    ...(replica && {
      host: replica.host,
      peers: servingPeers(record).map((peer) => ({ host: peer.host, front: frontAt(peer) })),
      lineup: replica.lineup,
      divert: isDiverted(record),
    }),
  };
}

// What a terminator is told, read from the record and from the command line that each server really has.
import type { SlotName } from '../../contract/fields.ts';
import { hasFeature, listIn, valueIn, valuesIn } from '../../contract/flags.ts';
import { minorsBetween } from '../../contract/version.ts';
import { serverFiles } from '../access.ts';
import { caNames, trustFileOf } from '../keys.ts';
import type { Layout } from '../layout.ts';
import { backendOf, bindingsOf, type ClusterRecord, serverOf, serverSettingsOf, slotOf } from '../record.ts';
import type { Course, KeyFiles, Server } from './protocol.ts';

export function serverIn(record: ClusterRecord, slot: SlotName): Server {
  const spec = serverSettingsOf(slotOf(record, slot));
  const member = serverOf(record, slot);
  const headers = (flag: string): string[] =>
    (listIn(member?.args, `requestheader-${flag}`) ?? []).map((name) => name.toLowerCase());
  return {
    slot,
    backend: backendOf(record, slot),
    process: member?.ready ? member.instance : undefined,
    requestHeaders: {
      user: headers('username-headers'),
      uid: headers('uid-headers'),
      group: headers('group-headers'),
      extraPrefixes: headers('extra-headers-prefix'),
      allowedNames: listIn(member?.args, 'requestheader-allowed-names') ?? [],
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

export function courseOf(layout: Layout, record: ClusterRecord): Course {
  const { name, activeSlot, roll } = record;
  const { version, store } = slotOf(record).spec;
  const args = serverOf(record)?.args;
  return {
    active: serverIn(record, activeSlot),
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
  };
}

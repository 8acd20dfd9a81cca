// The store's bridge: a member of a slot, which passes the server's calls on to the store that the record names.
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { slot } from '../../../shared/contract/fields.ts';
import { localLayout } from '../../../shared/host/layout.ts';
import { readRecord, slotOf } from '../../../shared/host/record.ts';
import { syncPath } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { Bridge, type Course } from './bridge.ts';
import { settings, windowBytes } from './passage.ts';

const [cluster = '', slotName, port, caFile = '', identityFile = ''] = process.argv.slice(2);
const layout = localLayout();
const identity = readFileSync(identityFile);
const tls = { ca: readFileSync(caFile), cert: identity, key: identity };

function readCourse(): Course {
  const record = readRecord(layout, cluster);
  // No write may go to a new store while a power cut could still bring back a record that names the old one.
  syncPath(layout.records);
  const { spec, ports } = slotOf(record, slot.parse(slotName));
  const storePort = spec.store.kind === 'kine' ? ports.kine : record.shared.ports.etcd;
  return { url: `https://${loopback}:${storePort}`, change: record.storeChange };
}

const bridge = new Bridge(readCourse, tls);
createSecureServer({ ...tls, requestCert: true, ...settings })
  .on('session', (session) => session.setLocalWindowSize(windowBytes))
  .on('stream', (stream, headers) => bridge.take(stream, headers))
  .listen(Number(port), loopback);

// What one call has brought about must not end all the others.
process.on('uncaughtException', (error) => console.error('the bridge goes on after', error));

import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { defaultLimits } from '../../services/front-agent/terminator/limits.ts';
import { startTerminator } from '../../services/front-agent/terminator/terminator.ts';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { identify } from '../../shared/system/procfs.ts';
import { address, openRelay, route } from '../front/relay/support.ts';
import { tempDir } from './basics.ts';

/** One CA for servers and clients, as kubeadm has it. */
export async function makeKeys() {
  const dir = tempDir();
  const [stem, proxies] = [join(dir, 'ca'), join(dir, 'proxies')];
  await ensureCa(stem, 'ca');
  await ensureCa(proxies, 'proxies');
  return {
    serving: await issueTo(join(dir, 'serving.pem'), stem, {
      commonName: 'server',
      hosts: ['127.0.0.1', 'kubernetes'],
    }),
    proxy: await issueTo(join(dir, 'proxy.pem'), proxies, { commonName: 'proxy' }),
    serverCa: `${stem}.crt`,
    clientCa: `${stem}.crt`,
    requestHeaderCa: `${proxies}.crt`,
    named: [],
  };
}

/** A server with Baton's own flags, which has started. */
const serverAt = (slot, port) => ({
  slot,
  backend: `${address}:${port}`,
  process: identify(process.pid),
  requestHeaders: {
    user: ['x-remote-user'],
    uid: ['x-remote-uid'],
    group: ['x-remote-group'],
    extraPrefixes: ['x-remote-extra-'],
    allowedNames: [],
    othersGiveUids: false,
  },
  readsUids: true,
  compressesWatches: true,
});

/** A relay and a terminator in this process, before a server on `port`. */
export async function openFront(keys, port, limits = {}) {
  const via = join(tempDir(), 'traffic');
  const { handlers } = await startTerminator(via, { ...defaultLimits, ...limits });
  onTestFinished(() => handlers.leave({}));
  const courseTo = (slot, at, more, server) => ({
    active: { ...serverAt(slot, at), ...server },
    keys,
    tls: {},
    credentialIds: true,
    slotsLag: false,
    ...more,
  });
  const follow = (...course) => handlers.follow(courseTo(...course));
  await follow('a', port);
  const relay = await openRelay();
  const front = await relay.send('open', { route, address, port: 0 });
  await relay.send('set', { route, backend: `${address}:${port}`, via });
  return { ...handlers, follow, courseTo, relay, via, host: address, port: front.port };
}

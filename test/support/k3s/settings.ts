import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir, hostname, networkInterfaces } from 'node:os';
import { resolve } from 'node:path';
import { sleep } from '../../../shared/system/time.ts';
import { fatal, log } from './process.ts';

const notImitated = [
  'log',
  'server',
  'supervisor-port',
  'apiserver-bind-address',
  'cluster-reset',
  'rootless',
];

async function secret(flags, name) {
  const path = flags.one(`${name}-file`);
  if (!path) return flags.one(name);
  for (let waits = 0; !existsSync(path); waits++) {
    if (waits === 120) fatal('Timeout while trying to read the file');
    log('info', `Waiting for ${path} to be available\n`);
    await sleep(2000);
  }
  return readFileSync(path, 'utf8').trim();
}

function nodeAddresses(flags) {
  const given = flags.list('node-ip');
  for (const each of given) if (!isIP(each)) fatal(`invalid node-ip: invalid ip format '${each}'`);
  if (given.length > 0) return given;
  const device = /^(\S+)\t00000000\t/m.exec(readFileSync('/proc/net/route', 'utf8'))?.[1];
  const found = networkInterfaces()[device]?.find(({ family }) => family === 'IPv4');
  return found
    ? [found.address]
    : fatal('no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"');
}

function ranges(flags, name, usual) {
  for (const range of flags.list(name)) {
    const [, address, bits] = /^(.*)\/(\d+)$/.exec(range) ?? [];
    if (!isIP(address) || bits > (isIP(address) === 4 ? 32 : 128))
      fatal(`invalid ${name} ${range}: invalid CIDR address: ${range}`);
  }
  return flags.list(name).join() || usual;
}

export async function settingsFrom(flags) {
  const [token, agentToken] = [await secret(flags, 'token'), await secret(flags, 'agent-token')];
  for (const name of ['disable-apiserver', 'disable-etcd'].filter(flags.on))
    fatal(`invalid flag use; cannot use --${name} with --datastore-endpoint`);
  const addresses = nodeAddresses(flags);
  const podRange = ranges(flags, 'cluster-cidr', '10.42.0.0/16');
  const serviceRange = ranges(flags, 'service-cidr', '10.43.0.0/16');
  const egress = flags.one('egress-selector-mode') ?? 'agent';
  if (!['agent', 'cluster', 'pod', 'disabled'].includes(egress))
    fatal(`invalid egress-selector-mode ${egress}`);

  for (const name of notImitated.filter(flags.one)) fatal(`the stand-in does not imitate --${name}`);
  if (!flags.on('disable-agent') || !/^https?:/.test(flags.one('datastore-endpoint')))
    fatal('the stand-in needs --disable-agent and an http(s) --datastore-endpoint');

  const port = Number(flags.one('https-listen-port') ?? 6443);
  const domain = flags.one('cluster-domain') ?? 'cluster.local';
  const advertised = flags.one('advertise-address') || flags.list('node-external-ip')[0] || addresses[0];
  const usualDir = process.getuid() === 0 ? '/var/lib/rancher/k3s' : `${homedir()}/.rancher/k3s`;
  const dataDir = resolve(flags.one('data-dir') || usualDir);
  const serviceAddress = serviceRange.replace(/(\d*)\/.*/, (_, last) => Number(last) + 1);
  return {
    ...{ flags, token, agentToken, podRange, serviceRange, port, domain, advertised, egress, dataDir },
    volumeDir: flags.one('default-local-storage-path') || `${dataDir}/storage`,
    apiPort: Number(flags.one('apiserver-port') ?? 0) || port + 1,
    disabled: flags.list('disable').map((name) => name.trim()),
    names: [
      ...flags.list('tls-san'),
      ...['127.0.0.1', '::1', 'localhost', (flags.one('node-name') || hostname()).toLowerCase()],
      ...[...addresses, advertised, serviceAddress],
      ...['', '.default', '.default.svc', `.default.svc.${domain}`].map((rest) => `kubernetes${rest}`),
    ],
  };
}

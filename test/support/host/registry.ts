import { readFileSync } from 'node:fs';
import { networkDefaults } from '../../../shared/contract/network.ts';

const port = 5999;

/** Has containerd pull Kubernetes's images from registry-main.ts, which has no types and so runs as it is. */
export async function startRegistry(host) {
  const source = readFileSync(new URL('registry-main.ts', import.meta.url), 'utf8');
  host.daemon('registry', process.execPath, ['--input-type=module', '--eval', source, String(port)]);
  const file = `/etc/containerd/certs.d/${networkDefaults.imageRepository}/hosts.toml`;
  await host.write(file, `server = "http://127.0.0.1:${port}"\n[host."http://127.0.0.1:${port}"]\n`);
}

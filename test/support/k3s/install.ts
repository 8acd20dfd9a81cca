import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { programsOf } from '../programs.ts';

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/**
 * Writes `<dir>/k3s`, a stand-in for `k3s server --disable-agent` on an external datastore, and returns
 * its path. Like k3s it writes to /etc/rancher and the home directory: give it a mount namespace.
 */
export async function installStandIn(dir, version) {
  const [, kubernetes] = /^(v\d+\.\d+\.\d+)\+k3s\d+$/.exec(version) ?? [];
  if (!kubernetes) throw new Error(`${version} is not a version of k3s, such as v1.33.4+k3s1`);
  const programs = { ...(await programsOf('kubernetes', kubernetes)), ...(await programsOf('etcd')) };
  const [program, bundle] = [resolve(dir, 'k3s'), resolve(dir, 'k3s-stand-in.cjs')];
  mkdirSync(dir, { recursive: true });
  await build({
    entryPoints: [fileURLToPath(new URL('main.ts', import.meta.url))],
    outfile: bundle,
    bundle: true,
    platform: 'node',
    define: { RELEASE: JSON.stringify({ version, programs }) },
    logLevel: 'warning',
  });
  writeFileSync(program, `#!/bin/sh\nexec ${quoted(process.execPath)} ${quoted(bundle)} "$@"\n`, {
    mode: 0o755,
  });
  return program;
}

import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { Layout } from '../../shared/host/layout.ts';
import { parseNode } from '../../shared/host/node/input.ts';
import { k3sBundle } from '../../shared/host/node/k3s.ts';
import { secureToken } from '../../shared/host/node/k3s-token.ts';
import { writeStored } from '../../shared/system/stored.ts';
import { minimalSpec, modeOf, refusal, tempDir, writeFile } from '../support/basics.ts';
import { batonPath } from '../support/installation.ts';

const read = (...segments) => readFileSync(join(...segments), 'utf8');
const contentsOf = (dir) => Object.fromEntries(readdirSync(dir).map((name) => [name, read(dir, name)]));

/** A state directory with a cluster's record and CAs. The command needs nothing to be running. */
async function hostWith({ front, ...fields } = {}) {
  const layout = new Layout(tempDir());
  const record = {
    name: 'prod',
    state: 'running',
    activeSlot: 'a',
    front: { port: 6443, bindAddress: '0.0.0.0', advertiseAddress: '198.51.100.1', ...front },
    slots: { a: { spec: minimalSpec, programs: {}, ports: {} } },
    shared: { programs: {}, ports: {} },
    members: [],
    fence: 0,
    recentRolls: [],
    ...fields,
  };
  writeStored(layout.record(record.name), record);
  for (const name of ['server-ca', 'client-ca']) await ensureCa(layout.pki(record.name, name), name);
  const options = { env: { BATON_STATE_DIR: layout.root }, reject: false };
  const run = (...args) => execa(process.execPath, [batonPath, 'node-config', ...args], options);
  return { layout, record, run, out: join(tempDir(), 'out') };
}

const failure = (exitCode, cause) => ({ exitCode, stdout: '', stderr: expect.stringContaining(cause) });

describe('without --out', () => {
  it("prints the node's identity, for the advertised address", async () => {
    const { layout, run } = await hostWith();
    const addresses = ['Worker.example', '198.51.100.2', '2001:db8::2'];
    const { stdout, stderr } = await run('prod', 'worker-1', '--address', ...addresses, '--json');
    const { files, command } = JSON.parse(stdout);
    const authority = (name) => read(layout.pki('prod', `${name}.crt`));
    const signedBy = (leaf, name) => leaf.verify(new X509Certificate(authority(name)).publicKey);
    expect(stderr).toMatch(/^warning: this serving certificate does not renew itself[^\n]*$/);
    expect(command).toEqual(
      expect.arrayContaining(['--hostname-override=worker-1', '--node-ip=198.51.100.2']),
    );
    expect(files['client-ca.crt']).toBe(authority('client-ca'));

    const { clusters, users } = parse(files['kubelet.kubeconfig']);
    const client = new X509Certificate(atob(users[0].user['client-certificate-data']));
    expect(clusters[0].cluster).toEqual({
      server: 'https://198.51.100.1:6443',
      'certificate-authority-data': btoa(authority('server-ca')),
    });
    expect(client.subject).toBe('O=system:nodes\nCN=system:node:worker-1');
    expect(signedBy(client, 'client-ca')).toBe(true);
    expect(client.checkPrivateKey(createPrivateKey(atob(users[0].user['client-key-data'])))).toBe(true);

    const serving = new X509Certificate(files['serving.crt']);
    expect(serving.subjectAltName).toBe(
      'DNS:worker-1, DNS:worker.example, IP Address:198.51.100.2, IP Address:2001:DB8:0:0:0:0:0:2',
    );
    expect(signedBy(serving, 'server-ca')).toBe(true);
    expect(serving.checkPrivateKey(createPrivateKey(files['serving.key']))).toBe(true);
  });

  it('prints YAML, with a configuration that checks every caller', async () => {
    const { run } = await hostWith();
    const { files } = parse((await run('prod', 'worker-1')).stdout);
    expect(parse(files['kubelet.yaml'])).toMatchObject({
      authentication: { anonymous: { enabled: false }, webhook: { enabled: true } },
      authorization: { mode: 'Webhook' },
      readOnlyPort: 0,
      rotateCertificates: true,
      serverTLSBootstrap: true,
    });
    expect(Object.keys(files)).not.toContain('serving.key');
  });

  it("gives the network's DNS settings", async () => {
    const spec = { ...minimalSpec, network: { serviceCidr: '10.60.0.0/16', dnsDomain: 'prod.internal' } };
    const { run } = await hostWith({ slots: { a: { spec, programs: {}, ports: {} } } });
    const { files } = parse((await run('prod', 'worker-1')).stdout);
    expect(parse(files['kubelet.yaml'])).toMatchObject({
      clusterDNS: ['10.60.0.10'],
      clusterDomain: 'prod.internal',
    });
  });

  it('needs an IP address for a fixed certificate, if the server will check it', async () => {
    const { run, layout } = await hostWith();
    writeFile(layout.pki('prod', 'verified-kubelets'), '');
    expect(await run('prod', 'w', '--address', 'w.example')).toMatchObject(
      failure(2, "name the node's IP address too"),
    );
  });

  it('quotes a name that Kubernetes would read as a boolean', async () => {
    const { run } = await hostWith({ name: 'no' });
    const { files } = JSON.parse((await run('no', 'worker-1', '--json')).stdout);
    expect(parse(files['kubelet.kubeconfig'], { version: '1.1' })['current-context']).toBe('no');
  });
});

describe('--out', () => {
  it('writes private files that do not name their directory, and prints no key', async () => {
    const { run, out } = await hostWith();
    const { stdout } = await run('prod', 'worker-1', '--out', out, '--json');
    const { written } = JSON.parse(stdout);
    expect(readdirSync(out).sort()).toEqual(written.sort());
    expect(modeOf(out)).toBe(0o700);
    for (const name of written) expect(modeOf(join(out, name))).toBe(name === 'start.sh' ? 0o700 : 0o600);
    expect(JSON.stringify(contentsOf(out))).not.toContain(out);
    expect(stdout).not.toMatch(/PRIVATE KEY|key-data/);
  });

  it('renews its own files, and leaves others alone', async () => {
    const { run, out } = await hostWith();
    writeFile(join(out, 'notes'), 'mine');
    await run('prod', 'worker-1', '--out', out);
    const before = read(out, 'kubelet.kubeconfig');
    const { stdout } = await run('prod', 'worker-1', '--out', out);
    expect(stdout).toContain(`Copy ${out} to worker-1`);
    expect(read(out, 'kubelet.kubeconfig')).not.toBe(before);
    expect(read(out, 'notes')).toBe('mine');
  });

  const edit = (name) => (out) => appendFileSync(join(out, name), 'maxPods: 3\n');
  const link = (out) => {
    const elsewhere = writeFile(join(tempDir(), 'key'), read(out, 'kubelet.kubeconfig'));
    rmSync(join(out, 'kubelet.kubeconfig'));
    symlinkSync(elsewhere, join(out, 'kubelet.kubeconfig'));
  };
  it.each([
    ['kubelet.yaml has been changed', 'worker-1', edit('kubelet.yaml')],
    ['kubelet.kubeconfig has been changed', 'worker-1', link],
    [
      'kubelet.yaml was not written by this command',
      'worker-1',
      (out) => rmSync(join(out, 'node-config.json')),
    ],
    ['node-config.json was not written by this command', 'worker-1', edit('node-config.json')],
    ['is for node worker-1 of prod', 'worker-2', () => {}],
  ])('writes nothing, since %s', async (cause, node, meddle) => {
    const { run, out } = await hostWith();
    await run('prod', 'worker-1', '--out', out);
    meddle(out);
    const before = contentsOf(out);
    expect(await run('prod', node, '--out', out)).toMatchObject(failure(1, cause));
    expect(contentsOf(out)).toEqual(before);
  });

  it('must be a directory', async () => {
    const { run, out } = await hostWith();
    writeFile(out, 'mine');
    expect(await run('prod', 'worker-1', '--out', out)).toMatchObject(failure(2, 'is not a directory'));
    expect(await run('prod', 'worker-1', '--out', '')).toMatchObject(failure(2, 'expected a directory'));
    expect(read(out)).toBe('mine');
  });
});

it.each([
  [['prod', 'Worker_1'], 2, 'node: expected a DNS subdomain'],
  [['prod', 'a..b'], 2, 'node: expected a DNS subdomain'],
  [['prod', `${'a'.repeat(60)}.test`], 2, 'node: expected at most 63 characters'],
  [['prod', 'w', '--address', '198.51.100.256'], 2, '--address: expected an IP address or a DNS name'],
  [['prod', 'w', '--address', '198.51.100.2:10250'], 2, '--address: expected an IP address or a DNS name'],
  [['prod', 'w', '--address', '127.0.0.1'], 2, 'not loopback'],
  [['prod', 'w', '--address', '::1'], 2, 'not loopback'],
  [['prod', 'kubernetes.default'], 2, '"kubernetes.default" names the API server'],
  [['prod', 'w', '--address', '10.96.0.1'], 2, '"10.96.0.1" names the API server'],
  [['../prod', 'w'], 2, 'expected a DNS label'],
  [['other', 'w'], 1, 'there is no cluster "other"'],
])('%j exits with %i, and makes no directory', async (args, exitCode, cause) => {
  const { run, out } = await hostWith();
  expect(await run(...args, '--out', out)).toMatchObject(failure(exitCode, cause));
  expect(existsSync(out)).toBe(false);
});

it('refuses a deleted cluster, and one that has lost a CA', async () => {
  const deleted = await hostWith({ state: 'stopped' });
  expect(await deleted.run('prod', 'w')).toMatchObject(failure(1, 'prod was deleted'));
  const { run, layout } = await hostWith();
  rmSync(layout.pki('prod', 'client-ca.key'));
  expect(await run('prod', 'w')).toMatchObject(failure(1, 'client-ca.key is missing'));
});

it.each([
  ['listens only on loopback (bindAddress 127.0.0.1)', { bindAddress: '127.0.0.1' }, '198.51.100.2'],
  ['the placeholder for a host without a network', { advertiseAddress: '192.0.2.1' }, '198.51.100.2'],
  ['198.51.100.1 also names the API server', {}, '198.51.100.1'],
])('warns: %s', async (cause, front, address) => {
  const { run } = await hostWith({ front });
  const { exitCode, stdout, stderr } = await run('prod', 'w', '--address', address, '--json');
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: expect.stringContaining(cause) });
  expect(JSON.parse(stdout).warnings[0]).toContain(cause);
});

describe('for k3s', () => {
  const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

  it("gives an agent its token in a file, and never the servers' own", async () => {
    const { layout, record } = await hostWith({ front: { port: 1 } });
    const bundle = () => k3sBundle(layout, record, parseNode('worker-1'));
    writeFile(layout.pki('prod', 'k3s.token'), 'for-servers\n');
    expect(await refusal(bundle())).toMatchObject({ code: 'NotRunning' });
    writeFile(layout.pki('prod', 'k3s-agent.token'), '');
    expect(await refusal(bundle())).toMatchObject({ code: 'DamagedState' });
    writeFile(layout.pki('prod', 'k3s-agent.token'), 'for-agents\n');
    const { files, command } = await bundle();
    expect(files).toEqual({
      'k3s.token': `K10${sha256(read(layout.pki('prod', 'server-ca.crt')))}::node:for-agents\n`,
    });
    expect(command.join(' ')).toBe(
      'k3s agent --server https://198.51.100.1:1 --token-file k3s.token --node-name worker-1 --disable-apiserver-lb',
    );
  });

  it('hashes the root of a chain, and the whole of a file that holds no chain', async () => {
    const dir = tempDir();
    for (const name of ['root', 'other']) await ensureCa(join(dir, name), name);
    await issueTo(join(dir, 'signed.pem'), join(dir, 'root'), { commonName: 'signed' });
    const signed = new X509Certificate(read(dir, 'signed.pem')).toString();
    const [root, other] = [read(dir, 'root.crt'), read(dir, 'other.crt')];
    expect(secureToken(signed + other + root, 'node:x')).toBe(
      `K10${sha256(new X509Certificate(root).raw)}::node:x`,
    );
    expect(secureToken(other + root, 'node:x')).toBe(`K10${sha256(other + root)}::node:x`);
  });
});

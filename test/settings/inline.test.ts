// @module-tag real

// The configs in a cluster file, as the manual writes them, on real programs.

import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { eventually, untouched } from '../support/cluster.ts';
import { startIssuer, statusWith, userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { checkout } from '../support/package.ts';
import { expectScheduledBy } from '../support/scheduling.ts';

const name = 'prod';
let baton;
let issuer;

function exampleOf(page, field) {
  const blocks = readFileSync(join(checkout, 'docs/how-to', page), 'utf8').matchAll(
    /^```yaml\n(.*?)^```$/gms,
  );
  return [...blocks].map(([, text]) => parse(text)[field]).find(Boolean);
}

/** `word` is the scheduler's name, the tokens' audience, and the one ConfigMap whose requests are audited in full. */
function specFor(word) {
  const [audit, scheduler] = ['audit', 'scheduler'].map((field) => exampleOf('configure.md', field));
  const authentication = exampleOf('oidc.md', 'authentication');
  audit.policy.rules.unshift({
    level: 'Request',
    resources: [{ resources: ['configmaps'], resourceNames: [word] }],
  });
  authentication.config.jwt[0].issuer = {
    url: issuer.url,
    audiences: [word],
    certificateAuthority: issuer.ca,
  };
  scheduler.config.profiles[0].schedulerName = word;
  return { name, audit, authentication, scheduler };
}

async function expectInForce(word, other) {
  await expectScheduledBy((...request) => baton.kube(name, ...request), word);
  const statusFor = (aud) => statusWith(baton, name, issuer.token({ aud, email: 'ada@example.com' }));
  await eventually(async () => expect([await statusFor(word), await statusFor(other)]).toEqual([200, 401]));
  const path = (each) => `/api/v1/namespaces/default/configmaps/${each}`;
  for (const each of [word, other]) await expect(baton.kube(name, path(each))).rejects.toThrow();
  const log = baton.layout.cluster(name, 'audit', `${name}-${baton.record(name).activeSlot}.log`);
  const levelOf = (each) =>
    JSON.parse(
      readFileSync(log, 'utf8')
        .split('\n')
        .findLast((line) => line.includes(path(each))),
    ).level;
  await eventually(() => expect([levelOf(word), levelOf(other)]).toEqual(['Request', 'Metadata']));
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  issuer = await startIssuer(baton);
  await baton.apply(specFor('first'));
});
afterAll(async () => {
  issuer?.close();
  await baton?.destroy();
});

it('the configs are in force, and the same file again changes nothing', async () => {
  await expectInForce('first', 'second');
  expect(await baton.apply(specFor('first'))).toMatchObject({ action: 'none' });
});

it("an extender's file outside the allowed directories is refused, also behind a link", async () => {
  const [outside, link] = [baton.layout.path('outside.pem'), baton.layout.path('files', 'link.pem')];
  writeFileSync(outside, issuer.ca);
  userFile(baton, 'ca.pem', issuer.ca);
  symlinkSync(outside, link);
  for (const caFile of [outside, link]) {
    const spec = specFor('first');
    spec.scheduler.config.extenders = [{ urlPrefix: issuer.url, tlsConfig: { caFile } }];
    const { stdout } = await untouched(baton, name, () =>
      baton.run('apply', '-f', baton.file(spec), '--diff'),
    );
    expect(stdout).toMatch(/refused: scheduler.config.extenders.0.tlsConfig.caFile: the file .* is outside/);
  }
});

it("a roll of a directory changes them, a rollback returns to the old ones, and a restore to the backup's", async () => {
  const spec = specFor('second');
  const caFile = baton.layout.path('files', 'ca.pem');
  userFile(baton, 'ca.pem', issuer.ca);
  spec.scheduler.config.extenders = [{ urlPrefix: issuer.url, tlsConfig: { caFile } }];
  userFile(baton, 'prod.yaml', readFileSync(baton.file(spec), 'utf8'));
  expect(await baton.json('apply', '-f', baton.layout.path('files'))).toMatchObject([
    { report: { outcome: 'succeeded' } },
  ]);
  await expectInForce('second', 'first');
  const backup = await baton.json('backup', name);
  await baton.json('rollback', name);
  await expectInForce('first', 'second');
  rmSync(caFile);
  await baton.json('restore', name, '--from', backup.name, '--yes');
  await expectInForce('second', 'first');
});

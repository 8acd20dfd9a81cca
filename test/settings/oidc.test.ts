// @module-tag real

// Follows docs/how-to/oidc.md, with the page's own files and commands.

import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { eventually, smallStack } from '../support/cluster.ts';
import { kubectlProgram } from '../support/host/kubectl.ts';
import { startIssuer, statusWith, userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { checkout } from '../support/package.ts';

const page = readFileSync(join(checkout, 'docs/how-to/oidc.md'), 'utf8');
const blocks = [...page.matchAll(/^```\w+\n(.*?)^```$/gms)].map(([, text]) => text);
const blockWith = (words) => blocks.find((text) => text.includes(words));

it("a provider's token names its user and groups, as the page says", { tags: 'ci' }, async () => {
  const baton = await Installation.start({ bounds: { watch: '0s' } });
  onTestFinished(() => baton.destroy());
  const issuer = await startIssuer(baton);
  onTestFinished(() => issuer.close());
  await kubectlProgram.install();
  const here = (text) =>
    text.replaceAll('https://login.example.com', issuer.url).replaceAll('/var/lib/baton', baton.layout.root);
  const spec = { name: 'prod', stack: smallStack };
  await baton.apply(spec);

  const config = parse(here(blockWith('kind: AuthenticationConfiguration')));
  config.jwt[0].issuer.certificateAuthority = issuer.ca;
  userFile(baton, 'authentication.yaml', config);
  await baton.apply({ ...spec, ...parse(here(blockWith('--authentication-config'))) });

  const claims = { email: 'ada@example.com', email_verified: true, groups: ['platform'] };
  const { port } = baton.endpoint('prod');
  const follow = (words, env) =>
    execa(
      'sh',
      [
        '-ec',
        here(blockWith(words))
          .replaceAll('prod.example.com:6443', `127.0.0.1:${port}`)
          .replace(/^\$ |^[A-Z].*/gm, ''),
      ],
      {
        cwd: baton.layout.pki('prod', ''),
        env: {
          PATH: `${dirname(kubectlProgram.program)}:${process.env.PATH}`,
          HOME: baton.layout.path('home'),
          ...env,
        },
      },
    );
  const ada = { KUBECONFIG: baton.layout.path('ada.kubeconfig'), ID_TOKEN: issuer.token(claims) };
  await follow('set-cluster', ada);
  const { stdout } = await follow('auth whoami', ada);
  expect(stdout).toMatch(/^Username +oidc:ada@example.com$/m);
  expect(stdout).toMatch(/^Groups +\[oidc:platform system:authenticated\]$/m);

  const listSecrets = () =>
    execa(kubectlProgram.program, ['get', 'secrets'], { env: { ...ada, HOME: baton.layout.path('home') } });
  await expect(listSecrets()).rejects.toThrow('Forbidden');
  await follow('create clusterrolebinding', { KUBECONFIG: baton.layout.pki('prod', 'admin.kubeconfig') });
  await eventually(listSecrets);

  for (const flaw of [{ aud: 'other' }, { exp: 1 }, { email_verified: false }])
    expect(await statusWith(baton, 'prod', issuer.token({ ...claims, ...flaw }))).toBe(401);
});

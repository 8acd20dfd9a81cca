import { expect, test } from 'vitest';
import { concealSecrets } from '../../shared/control-plane/secrets.ts';
import { Layout } from '../../shared/host/layout.ts';
import { redact } from '../../shared/system/redact.ts';
import { minimalSpec, tempDir, writeFile } from '../support/basics.ts';

test.each([
  ['names it', 'acme', 'named-4711'],
  ["takes the host's only one", undefined, 'implied-4711'],
])("a cloud provider's token is hidden if the cluster %s", (_, cloudProvider, token) => {
  const layout = new Layout(tempDir());
  const acme = { command: ['/opt/acme'], env: { ACME_TOKEN: token } };
  writeFile(layout.path('config.yaml'), JSON.stringify({ cloudProviders: { acme } }));
  const stack = ['store', 'front', 'server', 'cloudControllerManager'];
  const spec = { ...minimalSpec, store: { kind: 'kine' }, stack, cloudProvider };

  concealSecrets(layout, { name: 'prod', slots: { a: { spec } } });

  expect(redact(`cannot log in with ${token}`)).toBe('cannot log in with <hidden>');
});

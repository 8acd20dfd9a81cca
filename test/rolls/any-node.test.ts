// @module-tag real
// @module-tag other-nodes

import { realpathSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { frontKinds } from '../../shared/contract/front.ts';
import { programOf } from '../../shared/system/procfs.ts';
import { expectOnlySlot, unnoticed } from '../support/cluster.ts';
import { startForwardProxy } from '../support/forward-proxy.ts';
import { Installation, versions } from '../support/installation.ts';

let baton;
let proxy;

beforeAll(async () => {
  proxy = await startForwardProxy('baton:unused');
  baton = new Installation();
  baton.configure({ bounds: { watch: '0s' } });
  // These send Node's own clients to the proxy, and must not do so to Baton's.
  const variables = { http_proxy: proxy.url, https_proxy: proxy.url, no_proxy: '', NO_PROXY: '' };
  Object.assign(baton.env, variables, { NODE_USE_ENV_PROXY: '1' });
  await baton.up();
});
afterAll(async () => {
  await baton?.destroy();
  proxy?.close();
});

it.each(frontKinds)(
  `on Node ${process.version}, an upgrade with front: %s fails no request`,
  async (front) => {
    await baton.apply({ name: front, front });
    onTestFinished(() => baton.json('delete', front, '--purge', '--yes'));
    expect(programOf(baton.processes('relay')[0].pid)).toBe(realpathSync(process.execPath));
    const report = await unnoticed(baton, front, () => baton.json('roll', front, '--to', versions.new));
    expect(report).toMatchObject({ outcome: 'succeeded', toVersion: versions.new });
    await expectOnlySlot(baton, front, 'b');
    expect(proxy.asked).toEqual([]);
  },
);

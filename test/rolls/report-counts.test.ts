// @module-tag real

// A report, and its summary in the terminal, count what the clients saw.
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Api } from '../../shared/kube/api.ts';
import { notes, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { openWatch } from '../support/watches.ts';

let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', streams: '2s' } });
});
afterAll(() => baton?.destroy());

async function roll(cluster) {
  const { all } = await baton.run('roll', cluster);
  return { summary: all, report: (await baton.json('reports', cluster)).at(-1) };
}

it('behind a pass-through front: each connection that the old server closed', async () => {
  await baton.apply({ name: 'plain', stack: smallStack, front: 'passthrough' });
  onTestFinished(() => baton.json('delete', 'plain'), 120_000);
  const watch = await openWatch(baton.endpoint('plain'), `${notes}?watch=true`);
  const idle = new Api(baton.endpoint('plain'));
  onTestFinished(() => idle.close());
  await idle.json('/version');

  const { summary, report } = await roll('plain');
  expect(watch.state).not.toBe('open');
  expect(report).toMatchObject({ outcome: 'succeeded', connectionsClosed: 2 });
  expect(summary).toMatch(/connections closed\s+2, and with them each watch or stream/);
});

it('behind a terminating front: the watch that was ended', async () => {
  await baton.apply({ name: 'ending', stack: smallStack });
  // A watch that began with the present state cannot move on 1.33 until it has had a bookmark.
  const watch = await openWatch(baton.endpoint('ending'), '/api/v1/namespaces/default/events?watch=true');

  const { summary, report } = await roll('ending');
  await expect.poll(() => watch.state).toBe('ended');
  expect(report).toMatchObject({ outcome: 'succeeded', watchesEnded: 1 });
  expect(summary).toMatch(/watches\s+0 moved, 1 ended/);
  expect(summary).not.toMatch(/connections (cut|closed)/);
});

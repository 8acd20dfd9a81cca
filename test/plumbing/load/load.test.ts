import { describe, expect, onTestFinished, test } from 'vitest';
import { Load } from '../../../shared/kube/load/load.ts';
import { eventually } from '../../support/basics.ts';
import { StandIn } from './stand-in.ts';

const nobody = { streams: 0, eager: 0, paced: 0, fresh: 0, uploading: 0, dozing: 0 };
const clean = { failures: 0, lostWrites: 0, missedEvents: 0, relists: 0 };
/** The load has one watch on each protocol. */
const watches = 2;

/** Runs a load, has the server commit the faults, and stops once writes have gone on for a while after. */
async function loadWith(clients, ...faults) {
  const server = new StandIn();
  const load = await Load.start(await server.start(), { ...nobody, ...clients });
  onTestFinished(() => load.abandon());
  await eventually(() => expect(server.watches.size).toBe(watches));
  server.faults = faults;
  const enough = server.writes + 20;
  await eventually(() => expect(server.writes).toBeGreaterThan(enough));
  await eventually(() => expect(server.watches.size).toBe(watches));
  return { server, counts: await load.finish() };
}

test('against a faultless server nothing is counted, and each watch sees every write', async () => {
  const { server, counts } = await loadWith({ streams: 2, eager: 1, paced: 1, fresh: 1 });
  expect(counts).toMatchObject({ ...clean, errors: [], endedWatches: 0, events: watches * server.writes });
  expect(counts.requests).toBeGreaterThan(server.writes);
});

describe.each([
  ['HTTP/2', 'streams', '2.0'],
  ['a kept-alive connection', 'eager', '1.1'],
  ['new connections', 'fresh', '1.1'],
])('over %s', (_, kind, protocol) => {
  test('a dropped request is counted, and not hidden by a retry', async () => {
    const { server, counts } = await loadWith({ [kind]: 1 }, 'drop');
    expect(counts).toMatchObject({ ...clean, failures: 1, errors: [expect.stringContaining(`${kind}-0: `)] });
    expect(server.protocols).toEqual(new Set([protocol]));
  });

  test('an error status is counted, with what the server said', async () => {
    const { counts } = await loadWith({ [kind]: 1 }, 'refuse');
    expect(counts).toMatchObject({
      ...clean,
      failures: 1,
      errors: [`${kind}-0: PUT answered 503: shutting down`],
    });
  });
});

test('a write that was acknowledged and not kept is counted as lost', async () => {
  expect((await loadWith({ eager: 1 }, 'lose')).counts.lostWrites).toBe(1);
});

test.each([
  ['skips', 'hide'],
  ['repeats', 'repeat'],
])('an event that a watch %s is counted', async (_, fault) => {
  expect((await loadWith({ eager: 1 }, fault)).counts).toMatchObject({ ...clean, missedEvents: watches });
});

test('a watch that is told to list again counts as ended, lists again, and has missed nothing', async () => {
  expect((await loadWith({ eager: 1 }, 'expire')).counts).toMatchObject({
    ...clean,
    relists: watches,
    endedWatches: watches,
  });
});

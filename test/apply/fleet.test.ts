// @module-tag real

import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { BatonError } from '../../shared/system/errors.ts';
import { eventually } from '../support/cluster.ts';
import { allAtOnce, namesOf, Rig, specOf } from './rig.ts';

let rig;
beforeAll(async () => {
  rig = await Rig.start();
});
afterEach(() => {
  rig.before = () => {};
});
afterAll(() => rig?.destroy());

const [older, newer] = ['v1.33.4', 'v1.33.5'];
const oneByOne = ['--wave-size=1', '--soak=0s'];

/** Creates some clusters with the label `team`. `write` gives their directory new files. */
async function team(name, count) {
  const names = namesOf(name, count);
  const specs = (fields = {}) => names.map((each) => specOf(each, { labels: { team: name }, ...fields }));
  expect((await rig.apply(rig.write(name, specs()), ...allAtOnce)).exitCode).toBe(0);
  const versions = () => names.map((each) => rig.records.get(each).spec.version);
  return { names, specs, versions, write: (fields) => rig.write(name, specs(fields)) };
}

function failAt(step, cluster, code = 'GateFailed', message = 'the server exited') {
  rig.before = (verb, { name }) => {
    if (verb === step && name === cluster) throw new BatonError(code, message);
  };
}

/** Holds the cluster's roll in its placing. `reached` resolves when it is there. */
function hold(cluster) {
  const gate = {};
  const opened = new Promise((resolve) => Object.assign(gate, { open: () => resolve(undefined) }));
  gate.reached = new Promise((resolve) => {
    rig.before = (verb, { name }) => {
      if (verb !== 'place' || name !== cluster) return undefined;
      resolve();
      return opened;
    };
  });
  return gate;
}

const ended = (id) =>
  eventually(async () => {
    const [fleet] = await rig.client.ask('fleets', { id });
    expect(fleet.phase).toBe('done');
    return fleet;
  });

const errorCodes = ({ results }) => results.map(({ errorCode }) => errorCode);

describe('checking', () => {
  it('one file among thirty that its host refuses changes nothing, and the error names the file and the line', async () => {
    const specs = namesOf('bad', 30).map((name) => specOf(name, { args: { apiserver: ['--v=2'] } }));
    failAt('vet', 'bad-17', 'NotAllowed', "args.apiserver: --v is Baton's to set");
    const { exitCode, stderr } = await rig.run(['apply', '-f', rig.write('bad', specs)]);
    expect(exitCode).toBe(1);
    expect(stderr).toContain('nothing was changed, since 1 of 30 files');
    expect(stderr).toContain('bad/bad-17.yaml: line 7: bad-17 would be refused: args.apiserver: --v');
    expect((await rig.client.ask('list', {})).filter((name) => name.startsWith('bad'))).toEqual([]);
  });

  it('refuses two files with one port on one host, and lets them have it on two', async () => {
    const write = (host) =>
      rig.write('ports', [specOf('one', { host: 'north', port: 7443 }), specOf('two', { host, port: 7443 })]);
    const refused = await rig.apply(write('north'));
    expect(refused.results).toMatchObject([
      { errorCode: 'Cancelled' },
      {
        errorCode: 'PortTaken',
        file: 'ports/two.yaml',
        line: 7,
        error: expect.stringContaining('ports/one.yaml: line 7'),
      },
    ]);
    expect(rig.records.has('one')).toBe(false);
    expect((await rig.apply(write('south'), '--diff')).exitCode).toBe(0);
  });

  it('--diff shows the fields and the waves, and --exit-code says whether anything would change', async () => {
    const { specs, versions } = await team('diff', 2);
    const gate = (path, options) => rig.run(['apply', '-f', path, '--diff', '--exit-code'], options);
    expect((await gate('diff')).exitCode).toBe(0);
    const [first, second] = specs();
    const input = [{ ...first, reversible: true }, { ...second, version: newer }, specOf('diff-3')].map(
      (each) => stringify(each),
    );
    const { exitCode, stdout } = await gate('-', { input: input.join('---\n') });
    expect([exitCode, stdout.split('\n')]).toEqual([
      3,
      [
        'diff-1 would be changed without a roll',
        '  reversible: false -> true',
        'diff-2 would be rolled',
        `  version: ${older} -> ${newer}`,
        'diff-3 would be created',
        '',
        'Canary: diff-2',
        'Wave 1: diff-1, diff-3',
      ],
    ]);
    expect(await gate('-', { input: input[1] })).toMatchObject({
      exitCode: 3,
      stdout: `diff-2 would be rolled\n  version: ${older} -> ${newer}`,
    });
    expect(versions()).toEqual([older, older]);
  });
});

describe('rolling out', () => {
  it('halts at a failure, wants nothing of the later files, and goes on when run again', {
    tags: 'ci',
  }, async () => {
    const { write, versions } = await team('halt', 4);
    failAt('place', 'halt-2');
    const halted = await rig.apply(write({ version: newer }), ...oneByOne);
    expect([halted.exitCode, errorCodes(halted)]).toEqual([
      1,
      [undefined, 'GateFailed', 'Cancelled', 'Cancelled'],
    ]);
    expect(halted.results[1].report).toMatchObject({
      outcome: 'aborted',
      reason: `fleet ${halted.results[1].fleet}`,
    });
    expect(await rig.client.ask('status', { cluster: 'halt-3' })).toMatchObject({
      wanted: { version: older, served: true },
      queued: [],
    });
    expect(versions()).toEqual([newer, older, older, older]);

    rig.before = () => {};
    const { results } = await rig.apply('halt', ...oneByOne);
    expect(results.map(({ action }) => action)).toEqual(['none', 'roll', 'roll', 'roll']);
    expect(versions()).toEqual([newer, newer, newer, newer]);
  });

  it('after a failed canary, the old files make the old spec the wanted one again', async () => {
    const { write } = await team('revert', 2);
    failAt('place', 'revert-1');
    await rig.apply(write({ version: newer }), '--failure-budget=5');
    const { results } = await rig.apply(write());
    expect(results).toMatchObject(
      Array(2).fill({ action: 'none', status: { wanted: { version: older, served: true } } }),
    );
  });

  it('survives the death of the command and of the scheduler, and the same command follows it', async () => {
    const { write, versions } = await team('death', 3);
    const gate = hold('death-1');
    const command = rig.run(['apply', '-f', write({ version: newer }), ...oneByOne]);
    await gate.reached;
    command.kill('SIGKILL');
    await rig.killScheduler();
    // A scheduler that starts pursues every wanted spec.
    await rig.startScheduler();
    const [{ id }] = await rig.client.ask('fleets', {});
    expect((await rig.apply('death', ...oneByOne, '--detach')).results.id).toBe(id);
    expect(versions()).toEqual([older, older, older]);
    gate.open();
    expect(await ended(id)).toMatchObject({ outcome: 'succeeded', files: 3 });
    expect(versions()).toEqual([newer, newer, newer]);
  });

  it.each([
    ['a later file', 'later', (spec) => rig.run(['apply', '-f', '-'], { input: stringify(spec) })],
    ['a delete', 'deleted', ({ name }) => rig.run(['delete', name])],
  ])('does not undo %s that came while a file waited for its turn', async (_, name, intervene) => {
    const { write, specs, versions } = await team(name, 2);
    const gate = hold(`${name}-1`);
    const { results: fleet } = await rig.apply(write({ version: newer }), ...oneByOne, '--detach');
    await gate.reached;
    expect((await intervene(specs()[1])).exitCode).toBe(0);
    const left = structuredClone(rig.records.get(`${name}-2`));
    gate.open();
    expect((await ended(fleet.id)).clusters[1]).toMatchObject({ state: 'failed', errorCode: 'Superseded' });
    expect([versions(), rig.records.get(`${name}-2`)]).toEqual([[newer, older], left]);
  });

  it("halts if the canary's settings are rolled back in the soak", async () => {
    const { write } = await team('regret', 2);
    const { results: fleet } = await rig.apply(write({ args: { apiserver: ['--v=4'] } }), '--detach');
    await eventually(async () =>
      expect(await rig.client.ask('fleets', { id: fleet.id })).toMatchObject([{ phase: 'soaking' }]),
    );
    expect((await rig.run(['rollback', 'regret-1'])).exitCode).toBe(0);
    expect(await ended(fleet.id)).toMatchObject({
      outcome: 'halted',
      clusters: [{ state: 'failed', error: expect.stringContaining('rolled back') }, { state: 'notRolled' }],
    });
  });

  it('a pause takes back a roll that waits for its window, and a cancel ends the fleet roll', async () => {
    const { write, versions } = await team('window', 2);
    const day = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'][(new Date().getUTCDay() + 3) % 7];
    const {
      results: { id },
    } = await rig.apply(
      write({ version: newer, windows: [{ days: [day], from: '02:00', to: '03:00', timeZone: 'UTC' }] }),
      '--detach',
    );
    const rollOf = async () => (await rig.client.ask('status', { cluster: 'window-1' })).roll?.id;
    for (const [action, roll] of [
      ['resume', `fleet-${id}`],
      ['pause', undefined],
      ['resume', `fleet2-${id}`],
    ]) {
      await rig.client.ask('steerFleet', { id, action });
      await eventually(async () => expect(await rollOf()).toBe(roll));
    }
    await rig.client.ask('steerFleet', { id, action: 'cancel' });
    expect(await ended(id)).toMatchObject({
      outcome: 'cancelled',
      clusters: Array(2).fill({ state: 'notRolled' }),
    });
    expect(versions()).toEqual([older, older]);
  });
});

describe('--prune', () => {
  const prune = (name) => ['--prune', `--selector=team=${name}`, ...allAtOnce];
  const states = (names) => names.map((name) => rig.records.get(name).state);

  it('stops what the selector matches and no file lists, keeps its data, and a file starts it again', {
    tags: 'ci',
  }, async () => {
    const { names, specs, write } = await team('prune', 2);
    await team('other', 1);
    rig.write('prune', specs().slice(0, 1));
    const foreseen = await rig.apply('prune', ...prune('prune'), '--diff', '--exit-code');
    expect(foreseen).toMatchObject({
      exitCode: 3,
      results: [{ action: 'none' }, { name: 'prune-2', action: 'prune' }],
    });
    expect(states(names)).toEqual(['running', 'running']);
    expect((await rig.apply('prune', ...prune('prune'))).exitCode).toBe(0);
    expect(states([...names, 'other-1'])).toEqual(['running', 'stopped', 'running']);
    expect((await rig.apply(write(), ...prune('prune'))).results[1]).toMatchObject({ action: 'start' });
    expect(states(names)).toEqual(['running', 'running']);
  });

  it('stops nothing after a failure, even within the budget, or if a file is broken or the directory empty', async () => {
    const { names, specs } = await team('spare', 3);
    rig.write('spare', specs({ version: newer }).slice(0, 2));
    failAt('place', 'spare-2');
    const failed = await rig.apply('spare', ...prune('spare'), '--failure-budget=1');
    expect(errorCodes(failed)).toEqual([undefined, 'GateFailed', 'Cancelled']);
    appendFileSync(join(rig.dir, 'spare/spare-2.yaml'), 'prot: 1\n');
    expect((await rig.apply('spare', ...prune('spare'))).results.error).toMatch(
      /^spare\/spare-2.yaml: line 8: unknown field/,
    );
    expect(await rig.apply(rig.write('spare', []), ...prune('spare'))).toMatchObject({
      exitCode: 2,
      results: { errorCode: 'BadRequest' },
    });
    expect(states(names)).toEqual(['running', 'running', 'running']);
  });

  it('spares a cluster that a later apply lists again', async () => {
    const { names, specs, write } = await team('again', 2);
    const gate = hold('again-1');
    const {
      results: { id },
    } = await rig.apply(
      rig.write('again', specs({ version: newer }).slice(0, 1)),
      ...prune('again'),
      '--detach',
    );
    await gate.reached;
    write();
    expect((await rig.run(['apply', '-f', 'again/again-2.yaml'])).stderr).toContain(
      `fleet roll ${id} was to do to it is called off`,
    );
    gate.open();
    await ended(id);
    expect(states(names)).toEqual(['running', 'running']);
  });
});

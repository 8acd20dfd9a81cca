import { describe, expect, it } from 'vitest';
import { advanceChannel, steerChannelBy } from '../../services/roll-scheduler/channel/machine.ts';
import { standingIn } from '../../services/roll-scheduler/channel/standing.ts';
import { channelState, newChannel } from '../../services/roll-scheduler/channel/state.ts';
import { hostConfig } from '../../shared/host/config.ts';

const { bounds } = hostConfig.parse({});
const fridayNoon = Date.parse('2030-01-04T12:00:00Z');
const saturdays = [{ days: ['Sat'], from: '02:00', to: '04:00', timeZone: 'UTC' }];
const [old, patch] = ['v1.36.8', 'v1.36.9'];

/** A channel and its clusters, each on a host of its own unless it names one. */
function scene(clusters) {
  const followers = Object.entries(clusters).map(([name, { spec, ...rest }]) => ({
    host: name,
    newest: patch,
    ...rest,
    spec: { name, distribution: 'kubernetes', version: old, channel: '1.36', ...spec },
  }));
  let looks = 0;
  const self = {
    now: fridayNoon,
    channel: newChannel(),
    of: (name) => followers.find(({ spec }) => spec.name === name),
    standing: (name) => standingIn(self.channel, self.of(name), followers, self.now),
    /** Returns the clusters that are rolling afterwards. */
    look(reports = new Map()) {
      const next = advanceChannel(
        self.channel,
        { followers, reports, id: `patch-${++looks}` },
        { now: self.now, bounds },
      );
      self.channel = channelState.parse(JSON.parse(JSON.stringify(next)));
      return self.channel.rolls.map(({ cluster }) => cluster);
    },
    end(
      name,
      outcome = 'succeeded',
      errorCode = undefined,
      more = { soak: { seconds: 600, blindSeconds: 0 } },
    ) {
      const { request } = self.channel.rolls.find(({ cluster }) => cluster === name);
      if (outcome === 'succeeded') self.of(name).spec.version = request.version;
      return self.look(
        new Map([[`${name} ${request.id}`, { outcome, errorCode, error: 'it broke', ...more }]]),
      );
    },
    goBack: (name) =>
      Object.assign(
        self.of(name),
        { wentBackFrom: [patch] },
        { spec: { ...self.of(name).spec, version: old } },
      ),
    steer(verb) {
      self.channel =
        steerChannelBy(self.channel, { verb, at: 'now', login: 'roller-ci' }, undefined) ?? self.channel;
      return self.look();
    },
  };
  return self;
}

const plain = (names) => Object.fromEntries([...names].map((name) => [name, {}]));

describe('a new patch', () => {
  it('goes to one canary with a long soak, and then to five clusters at a time, one on each host', () => {
    const s = scene({ ...plain('abcdefgh'), c: { host: 'b' } });
    expect([s.look(), s.look()]).toEqual([['a'], ['a']]);
    expect(s.channel.rolls[0].request).toMatchObject({ version: patch, expectVersion: old, soak: '10m' });
    expect(s.standing('b')).toEqual({ state: 'waiting', reason: 'for the canary a' });
    expect(s.end('a')).toEqual([...'bdefg']);
    expect(s.channel.rolls[0].request.soak).toBe('1m');
    expect(s.end('b')).toEqual([...'defgc']);
  });

  it('needs a canary of its own', () => {
    const s = scene(plain('abc'));
    s.look();
    for (const name of 'abc') s.of(name).newest = 'v1.36.10';
    expect(s.end('a')).toEqual(['a']);
    expect(s.channel.rolls[0]).toMatchObject({ isCanary: true, request: { version: 'v1.36.10' } });
  });

  it('waits for each window, and a closed one holds up no other cluster', () => {
    const s = scene({ a: { spec: { windows: saturdays } }, b: {} });
    expect([s.look(), s.end('b')]).toEqual([['b'], []]);
    expect(s.standing('a').reason).toBe('for its window at 2030-01-05T02:00:00.000Z');
    s.now += 14 * 3.6e6;
    expect(s.look()).toEqual(['a']);
  });

  it('waits for the cluster that is labelled as the canary', () => {
    const s = scene({ a: {}, b: { spec: { windows: saturdays, labels: { 'baton/canary': 'true' } } } });
    expect(s.look()).toEqual([]);
    s.now += 14 * 3.6e6;
    expect([s.look(), s.end('b')]).toEqual([['b'], ['a']]);
  });

  it('waits for a labelled canary whose host has not heard of it yet', () => {
    const s = scene({ a: {}, b: { newest: old, spec: { labels: { 'baton/canary': 'true' } } } });
    expect([s.look(), s.standing('a').reason]).toEqual([[], 'for the canary b']);
    s.of('b').newest = patch;
    expect([s.look(), s.end('b')]).toEqual([['b'], ['a']]);
  });

  it.each([
    ['lost its host', { soak: { seconds: 600, blindSeconds: 590 } }, []],
    ['was overtaken by a repair', { soak: { seconds: 20, blindSeconds: 0 } }, []],
    ['was promoted', { soak: { seconds: 20, blindSeconds: 0 }, decisions: [{ verb: 'promote' }] }, ['b']],
    ['waited for a scheduler', { soak: { seconds: 1500, blindSeconds: 900 } }, ['b']],
  ])('after a canary that %s in its soak, goes on only if that was proven', (_, report, next) => {
    const s = scene(plain('ab'));
    s.look();
    expect(s.end('a', 'succeeded', undefined, report)).toEqual(next);
    expect(s.channel.halt === undefined).toBe(next.length > 0);
  });

  it.each([
    ['is past the list', { spec: { version: 'v1.36.10' } }, 'current'],
    ['runs the next minor', { spec: { version: 'v1.37.0' } }, 'held'],
    ['runs the minor before', { spec: { version: 'v1.35.0' } }, 'held'],
    ['has no list', { newest: undefined }, 'held'],
    ['emulates a minor', { emulates: '1.35' }, 'held'],
    ['is in another roll', { busyWith: 'roll r' }, 'waiting'],
  ])('is not for a cluster that %s', (_, a, state) => {
    const s = scene({ a });
    expect([s.look(), s.standing('a').state]).toEqual([[], state]);
  });
});

describe('a failure', () => {
  it.each([
    ['aborted', 'GateFailed'],
    ['rolledBack', 'SoakFailed'],
    ['failed', 'Unreachable'],
    ['refused', 'ProgramUnavailable'],
    ['refused', 'Cancelled'],
  ])(
    'as %s with %s halts the channel, also past a newer patch, until a resume tries that cluster last',
    (outcome, code) => {
      const s = scene(plain('abc'));
      s.look();
      expect(s.end('a', outcome, code)).toEqual([]);
      expect(s.channel.halt).toMatchObject({
        cluster: 'a',
        roll: 'patch-1',
        reason: expect.stringContaining('it broke'),
      });
      for (const name of 'abc') s.of(name).newest = 'v1.36.10';
      expect(s.look()).toEqual([]);
      expect([s.steer('resume'), s.end('b')]).toEqual([['b'], ['c', 'a']]);
    },
  );

  it('withdraws the other rolls, which is no second failure, and a canary goes first again', () => {
    const s = scene(plain('abcd'));
    s.look();
    s.end('a');
    s.end('b', 'aborted', 'GateFailed');
    expect(s.channel.rolls.map(({ withdrawn }) => withdrawn)).toEqual([true, true]);
    s.end('c', 'refused', 'Cancelled');
    expect(s.steer('resume')).toEqual(['d', 'c']);
    expect([s.end('d', 'refused', 'Cancelled'), s.channel.halt]).toEqual([['c'], undefined]);
  });

  it('is not a cluster that has changed since the look', () => {
    const s = scene(plain('a'));
    s.look();
    expect([s.end('a', 'refused', 'UnexpectedVersion'), s.channel.proven]).toEqual([['a'], []]);
  });

  it('is not a window that has closed, and the next try does not wait for pods again', () => {
    const s = scene(plain('a'));
    s.look();
    expect(s.channel.rolls[0].request.idleBound).toBeUndefined();
    expect(s.end('a', 'refused', 'Expired')).toEqual(['a']);
    expect(s.channel.rolls[0].request.idleBound).toBe('0s');
  });
});

describe('a rollback', () => {
  it('halts the channel once, and that cluster waits for a newer patch', () => {
    const s = scene({ a: {}, b: { busyWith: 'roll r' } });
    s.look();
    s.end('a');
    s.goBack('a');
    s.of('b').busyWith = undefined;
    expect([s.look(), s.channel.halt.reason]).toEqual([[], `a went back from ${patch} to ${old}`]);
    expect([s.steer('resume'), s.end('b'), s.standing('a').state]).toEqual([['b'], [], 'held']);
    s.of('a').newest = 'v1.36.10';
    expect(s.look()).toEqual(['a']);
  });

  it("that has cut the canary's soak short lets no other cluster start", () => {
    const s = scene(plain('ab'));
    s.look();
    s.of('a').isBeingMended = true;
    expect(s.end('a')).toEqual([]);
  });

  it("by the canary's own soak halts the channel once", () => {
    const s = scene(plain('ab'));
    s.look();
    s.goBack('a');
    s.look();
    s.end('a', 'rolledBack', 'SoakFailed');
    expect(s.channel.halt.roll).toBe('patch-1');
    expect([s.steer('resume'), s.end('b')]).toEqual([['b'], []]);
  });
});

it('an operator halts a channel, and an order that changes nothing is no decision', () => {
  const s = scene(plain('a'));
  s.steer('halt');
  expect([s.steer('halt'), s.channel.halt.reason]).toEqual([[], 'roller-ci halted it']);
  expect([s.steer('resume'), s.steer('resume')]).toEqual([['a'], ['a']]);
  expect(s.channel.decisions.map(({ verb }) => verb)).toEqual(['halt', 'resume']);
});

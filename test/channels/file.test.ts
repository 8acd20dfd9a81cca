import { describe, expect, it } from 'vitest';
import { rivalsOf } from '../../services/roll-scheduler/api/want.ts';
import {
  changesBetween,
  needsRoll,
  refuseDowngrade,
} from '../../services/roll-scheduler/operations/changes.ts';
import { hasMoreMinors } from '../../services/roll-scheduler/operations/legs.ts';
import { clusterFile, clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseTarget } from '../../shared/contract/fleet.ts';
import { slotChangeFor } from '../../shared/contract/operation.ts';
import { askedIn } from '../../shared/contract/request-identity.ts';
import { parseYaml } from '../../shared/contract/yaml.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const read = (lines) =>
  parseYaml(clusterFile, Buffer.from(`name: prod\nstore: { kind: etcd }\n${lines}\n`), 'BadSpec');
const upstream = 'distribution: kubernetes\nversion: v1.30.2';

describe('the field', () => {
  it.each(['1.30', '"1.30"', 'v1.30', '1.30 # patches'])('may be written as %s', (value) => {
    expect(read(`${upstream}\nchannel: ${value}`).channel).toBe('1.30');
  });

  it.each([
    [`${upstream}\nchannel: 1.3`, 'line 5: channel: 1.3 is not the minor of v1.30.2'],
    [`${upstream}\nchannel: 1.31`, 'write "1.30" here, or a version of 1.31'],
    [`${upstream}\nchannel: stable`, 'line 5: channel: expected a minor such as 1.36, got "stable"'],
    [`${upstream}\nchannel: v1.30.2`, 'expected a minor'],
    [
      'distribution: custom\ncustom: kcp\nversion: v0.28.1\nchannel: 0.28',
      "no list of a custom server's versions",
    ],
  ])('is refused in %j', (lines, why) => {
    expect(thrownBy(() => read(lines)).message).toContain(why);
  });

  it('stays readable in a stored spec, after a roll to the next minor', () => {
    expect(clusterSpec.parse({ ...minimalSpec, version: 'v1.34.3', channel: '1.33' }).channel).toBe('1.33');
  });
});

describe('a file with a channel', () => {
  const file = { ...minimalSpec, front: 'terminate', channel: '1.33' };
  const serving = { ...file, version: 'v1.33.9' };
  const fieldsIn = (spec, from = serving) =>
    changesBetween(from, { host: 'north' }, spec).map(({ field }) => field);
  const queued = (version) => [
    { operation: slotChangeFor({ id: 'r', version }), position: { step: 'queued' } },
  ];

  it('keeps a newer patch, also when its settings change', () => {
    expect(fieldsIn(file)).toEqual([]);
    expect(fieldsIn({ ...file, sans: ['a.test'] })).toEqual(['sans']);
    expect(() => refuseDowngrade(file, serving.version, 'runs')).not.toThrow();
  });

  it('still asks for a newer patch of its own', () => {
    expect(fieldsIn({ ...file, version: 'v1.33.10' })).toEqual(['version']);
  });

  it.each([
    [{ ...file, channel: undefined }, 'v1.33.9'],
    [file, 'v1.34.0'],
  ])('is a downgrade as %j of %s', (spec, version) => {
    expect(thrownBy(() => refuseDowngrade(spec, version, 'runs')).code).toBe('Downgrade');
  });

  it('needs no roll to gain or lose it', () => {
    const changes = changesBetween({ ...file, channel: undefined }, { host: 'north' }, file);
    expect([changes.length, needsRoll(changes)]).toEqual([1, false]);
  });

  it.each(['v1.33.10', '1.33'])('leaves alone a queued roll to %s', (version) => {
    expect(rivalsOf({ spec: file, id: 'a' }, serving, queued(version))).toEqual([]);
  });

  it('does not call off a queued roll to the next minor', () => {
    expect(thrownBy(() => rivalsOf({ spec: file, id: 'a' }, serving, queued('1.34'))).code).toBe('Downgrade');
  });
});

describe("a fleet's target", () => {
  it.each([
    ['1.30', { version: '1.30', distribution: 'kubernetes' }],
    ['1.35=v1.36', { version: '1.36', distribution: 'kubernetes', minor: '1.35' }],
    ['k3s=1.36', { version: '1.36', distribution: 'k3s' }],
  ])('may be the minor in %s', (text, target) => {
    expect(parseTarget(text)).toEqual(target);
  });
});

describe('a request for a minor', () => {
  const asked = (version) => askedIn(Buffer.from(JSON.stringify({ id: 'r', kind: 'cluster', version })));

  it('is the same in each spelling, and is no request for a patch', () => {
    expect(asked('v1.30')).toEqual(asked('1.30'));
    expect(asked('1.30').request.version).toBe('1.30');
    expect(asked('1.30').digest).not.toBe(asked('v1.30.0').digest);
    expect(asked(1.3).request).toBeUndefined();
  });

  it('has crossed its minors at any patch of that one', () => {
    const operation = slotChangeFor({ id: 'r', version: '1.34', acrossMinors: true });
    expect(['v1.33.4', 'v1.34.3'].map((toVersion) => hasMoreMinors(operation, { toVersion }))).toEqual([
      true,
      false,
    ]);
  });
});

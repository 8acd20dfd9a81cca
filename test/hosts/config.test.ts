import { expect, test } from 'vitest';
import { readHostConfig } from '../../shared/host/config.ts';
import { Layout } from '../../shared/host/layout.ts';
import { tempDir, thrownBy, writeFile } from '../support/basics.ts';

function configFrom(content) {
  const layout = new Layout(tempDir());
  if (content !== undefined) writeFile(layout.path('config.yaml'), content);
  return readHostConfig(layout);
}

test('a host without a config allows no directory of its own, and has the documented bounds', () => {
  expect(configFrom(undefined)).toMatchObject({
    programDirs: [],
    fileDirs: [],
    bounds: {
      ...{ wait: 600_000, idle: 1_800_000, watch: 60_000, gate: 60_000, portHold: 15_000, park: 1200 },
      ...{ stop: 60_000, stopUnanswering: 5000, drain: 5000, leaseStale: 40_000 },
    },
  });
});

test('a config of comments alone is the same as none', () => {
  expect(configFrom('# bounds:\n#   gate: 2m\n')).toEqual(configFrom(undefined));
});

test('setting one bound leaves the others at their defaults', () => {
  expect(configFrom('bounds:\n  gate: 1m30s\n').bounds).toEqual({
    ...configFrom(undefined).bounds,
    gate: 90_000,
  });
});

test.each([
  ['bounds:\n  gaet: 2m\n', 'line 2: unknown field "bounds.gaet"'],
  ['bounds:\n  gate: 120\n', 'line 2: bounds.gate: expected a duration'],
  ['programDirs:\n  - /opt\n  - bin\n', 'line 3: programDirs.1: expected an absolute path'],
  ['host: My.Host\n', 'line 1: host: expected a DNS label'],
  ['postgresUser: --help\n', 'line 1: postgresUser: '],
])('the config %j is refused with its file and line', (content, words) => {
  expect(thrownBy(() => configFrom(content))).toEqual({
    code: 'BadConfig',
    message: expect.stringContaining(`config.yaml: ${words}`),
  });
});

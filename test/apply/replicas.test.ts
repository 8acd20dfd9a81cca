import { expect, test } from 'vitest';
import { changesOnReplicas } from '../../services/roll-scheduler/api/dry-run.ts';
import { stamp } from '../../shared/contract/protocol.ts';
import { minimalSpec } from '../support/basics.ts';

const front = { port: 6443, bindAddress: '0.0.0.0', advertiseAddress: '192.0.2.1' };
const file = { ...minimalSpec, version: 'v1.33.5', labels: { env: 'prod' } };
const labelChange = { field: 'labels.env', to: 'prod' };

/** What `--diff` adds to the changes that north has shown, if the hosts run these versions. */
async function furtherChanges(versions) {
  const hosts = Object.keys(versions);
  const survey = {
    lineup: { replicas: hosts.map((host) => ({ host, state: 'serving' })) },
    seen: Object.fromEntries(hosts.map((host) => [host, { report: { essence: versions[host] } }])),
  };
  const asked = [];
  async function request(subject) {
    const host = subject.split('.')[2];
    asked.push(host);
    const spec = { ...minimalSpec, version: versions[host] };
    const output = { spec, state: 'running', front, id: 'id', incarnation: 'first' };
    return { answered: true, data: stamp({ status: 'done', output }) };
  }
  return {
    changes: await changesOnReplicas({ bus: { request } }, survey, 'north', file, [labelChange]),
    asked,
  };
}

test('--diff shows the fields in which one replica is behind the file, and what all share only once', async () => {
  expect(await furtherChanges({ north: 'v1.33.5', south: 'v1.33.4', east: 'v1.33.5' })).toEqual({
    changes: [{ field: 'version', host: 'south', from: 'v1.33.4', to: 'v1.33.5' }],
    asked: ['south'],
  });
});

test('replicas that are alike are not asked again', async () => {
  expect(await furtherChanges({ north: 'v1.33.4', south: 'v1.33.4' })).toEqual({ changes: [], asked: [] });
});

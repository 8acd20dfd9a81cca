import { expect, test } from 'vitest';
import { hasFeature } from '../../shared/contract/flags.ts';
import { frontFor } from '../../shared/contract/front.ts';
import { minimalSpec } from '../support/basics.ts';

const flags = (...apiserver) => ({ args: { apiserver } });
const withoutUids = { featureGates: { RemoteRequestHeaderUID: false } };
const terminating = { front: 'terminate' };

test.each([
  [{}, 'terminate'],
  [{ front: 'passthrough' }, 'passthrough'],
  [{ distribution: 'k3s' }, 'passthrough'],
  [{ distribution: 'custom' }, 'passthrough'],
  [flags('--tls-min-version=VersionTLS13', '--requestheader-allowed-names=sso'), 'terminate'],
  [flags('--tls-min-version=VersionTLS11'), 'passthrough'],
  [flags('--requestheader-username-headers='), 'passthrough'],
  [flags('--requestheader-uid-headers='), 'passthrough'],
  [withoutUids, 'passthrough'],
  [{ ...withoutUids, version: 'v1.32.3' }, 'terminate'],
])('a new cluster with %j gets the front %s', (file, front) => {
  expect(frontFor({ ...minimalSpec, ...file })).toBe(front);
});

test.each([
  [{}, {}, 'passthrough'],
  [{ front: 'passthrough' }, {}, 'passthrough'],
  [terminating, {}, 'terminate'],
  [{}, terminating, 'terminate'],
  [terminating, { front: 'passthrough' }, 'passthrough'],
  [terminating, flags('--tls-min-version=VersionTLS10'), 'passthrough'],
  [terminating, withoutUids, 'passthrough'],
  [{ ...terminating, ...withoutUids }, withoutUids, 'terminate'],
])('a cluster that runs with %j, given a file with %j, gets the front %s', (serving, file, front) => {
  expect(frontFor({ ...minimalSpec, ...file }, { ...minimalSpec, ...serving })).toBe(front);
});

test.each([
  [{}, true],
  [{ version: 'v1.36.8' }, false],
  [flags('--emulated-version=1.36'), false],
  [{ featureGates: { WatchListCompression: false } }, false],
  [flags('--feature-gates=A=true', '--feature-gates=B=true, kube:WatchListCompression=False'), false],
  [flags('--feature-gates=AllBeta=false'), false],
  [flags('--feature-gates=WatchListCompression=1,AllBeta=false'), true],
])('a server with %j compresses watches: %s', (settings, isOn) => {
  expect(hasFeature({ version: 'v1.37.3', ...settings }, 'WatchListCompression')).toBe(isOn);
});

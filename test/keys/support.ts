import { expect } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { endpointOf } from '../support/remote-load.ts';

/** A new credential: how to reach the cluster with it, and its id. */
export async function issued(baton, cluster, ...flags) {
  const { stdout, stderr, exitCode } = await baton.run('kubeconfig', cluster, ...flags, '--json');
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: expect.stringMatching(/^issued [^\n]*$/) });
  return { ...endpointOf(JSON.parse(stdout)), id: /credential (\w+)/.exec(stderr)[1] };
}

/** The status of one request on a new connection. By default only an admin may make that request. */
export const statusFor = (endpoint, path = '/api/v1/secrets') =>
  using(new Api(endpoint), async (api) => (await api.fetch(path, { timeoutMs: 30_000 })).status);

export async function whoIs(endpoint) {
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  const review = await using(new Api(endpoint), (api) => api.json(path, { method: 'POST', body: {} }));
  return review.status.userInfo;
}

/** Runs a rotation that must be refused, and returns its error. */
export async function refusedRotation(baton, ...args) {
  const { stdout, exitCode } = await baton.run('rotate', ...args, '--json');
  const report = JSON.parse(stdout);
  expect({ exitCode, ...report }).toMatchObject({ exitCode: 1, outcome: 'refused' });
  return report.error;
}

// Readies a cluster for `kubeadm join`.

import { createHash, X509Certificate } from 'node:crypto';
import type { V1ConfigMap } from '@kubernetes/client-node';
import { stackOf } from '../../contract/cluster.ts';
import { applyAddon, managedBy } from '../../control-plane/addons/inside/addon.ts';
import {
  clusterInfoPath,
  joiningGroup,
  kubeadmAddon,
  nodesEntrance,
  renewalAddon,
} from '../../control-plane/addons/inside/kubeadm.ts';
import type { Endpoint } from '../../kube/api.ts';
import { Api, using } from '../../kube/api.ts';
import { userName } from '../../system/caller.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { lastingProblem, timestamp } from '../../system/time.ts';
import { frontEndpoint } from '../access.ts';
import { caNames, lastingTrustOf } from '../keys.ts';
import type { Layout } from '../layout.ts';
import type { ClusterRecord } from '../record.ts';
import { isReplicated, requireServing, serverOf, slotOf } from '../record.ts';
import { createBootstrapToken, tokenSecrets } from './bootstrap-token.ts';
import { frontWarnings } from './reach.ts';

export interface Invitation {
  command: string[];
  token: string;
  expiresAt: string;
  warnings: string[];
}

const signingBoundMs = 20_000;

function requireJoinable(record: ClusterRecord): void {
  const { name } = record;
  const { spec } = slotOf(record);
  const refuse = (why: string): never => {
    throw new BatonError('NotAllowed', `kubeadm cannot join ${name}, since ${why}`);
  };
  if (spec.distribution !== 'kubernetes') refuse(`it runs ${spec.distribution}: use \`baton node-config\``);
  if (!stackOf(spec).includes('controllerManager'))
    refuse('its stack has no controllerManager to sign for a node');
  const args = serverOf(requireServing(record))?.args;
  if (!args)
    throw new BatonError('NotRunning', `${name} has no server on this host: see \`baton status ${name}\``);
  if (!args.some((flag) => /^--enable-bootstrap-token-auth(=true)?$/.test(flag)))
    refuse(
      `its server takes no bootstrap tokens: unless its file turns them off, \`baton roll ${name}\` changes that`,
    );
}

/** Looks as kubeadm will, without a credential, until the controller-manager has signed `cluster-info` with the token. */
async function awaitSignature(endpoint: Endpoint, cluster: string, id: string): Promise<void> {
  const problem = await using(new Api({ ...endpoint, identity: undefined }), (api) =>
    lastingProblem(async () => {
      const { status, body } = await api.fetch(clusterInfoPath);
      if (status !== 200)
        return `a client without a credential cannot read cluster-info (${status}): allow anonymous requests for ${clusterInfoPath}`;
      const { data = {} }: V1ConfigMap = JSON.parse(body);
      return data[`jws-kubeconfig-${id}`]
        ? undefined
        : 'the controller-manager has not signed cluster-info: it must run, with bootstrapsigner among its --controllers';
    }, signingBoundMs),
  );
  if (problem) throw new BatonError('NotAllowed', `kubeadm could not join ${cluster}, since ${problem}`);
}

function pinsOf(cas: string): string[] {
  return (cas.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map((pem) => {
    const key = new X509Certificate(pem).publicKey.export({ type: 'spki', format: 'der' });
    return `sha256:${createHash('sha256').update(key).digest('hex')}`;
  });
}

function warningsFor(record: ClusterRecord): string[] {
  const { spec } = slotOf(record);
  const warnings = [
    !spec.network &&
      `${record.name} has no \`network\`, so its nodes get no pod range, DNS or kube-proxy from Baton`,
    isReplicated(record) &&
      !spec.address &&
      `${record.name} has no \`address\`, so its nodes depend on the one host at ${nodesEntrance(record)}`,
  ];
  return [...frontWarnings(record), ...warnings.filter((each) => typeof each === 'string')];
}

export async function invite(layout: Layout, record: ClusterRecord, ttlMs: number): Promise<Invitation> {
  requireJoinable(record);
  const endpoint = frontEndpoint(layout, record);
  return using(new Api(endpoint), async (api) => {
    await applyAddon(api, [...renewalAddon(), ...kubeadmAddon(layout, record)]);
    const expiresAt = timestamp(Date.now() + ttlMs).replace(/\.\d+/, '');
    const { id, token } = await createBootstrapToken(
      api,
      { [managedBy.label]: managedBy.value },
      {
        description: `Made by ${userName()} with baton join-token`,
        expiration: expiresAt,
        'usage-bootstrap-signing': 'true',
        'auth-extra-groups': joiningGroup,
      },
    );
    await awaitSignature(endpoint, record.name, id).catch(async (error) => {
      await api.find(`${tokenSecrets}/bootstrap-token-${id}`, { method: 'DELETE' });
      throw error;
    });
    const pins = pinsOf(lastingTrustOf(layout, record, caNames.server));
    const command = [
      'kubeadm',
      'join',
      nodesEntrance(record),
      '--token',
      token,
      '--discovery-token-ca-cert-hash',
      pins.join(),
    ];
    return { command, token, expiresAt, warnings: warningsFor(record) };
  }).catch((cause) => {
    if (cause instanceof BatonError) throw cause;
    throw new BatonError(
      'NotAnswering',
      `${record.name} could not be made ready for kubeadm: ${messageOf(cause)}`,
      { cause },
    );
  });
}

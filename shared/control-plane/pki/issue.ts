// Answers a signing request with a new credential.

import { durationMs } from '../../contract/duration.ts';
import {
  adminGroup,
  type CredentialRequest,
  type IssuedCredential,
  mastersGroup,
} from '../../contract/keys.ts';
import type { Signed } from '../../contract/login.ts';
import { slotApi } from '../../host/access.ts';
import { isGuessed, placeholderAddress } from '../../host/addresses.ts';
import { noteIssued } from '../../host/credentials.ts';
import { caNames, issuerOf, lastingTrustOf } from '../../host/keys.ts';
import type { Layout } from '../../host/layout.ts';
import {
  advertisedOf,
  type ClusterRecord,
  entranceOf,
  extraNamesOf,
  frontAddress,
  slotOf,
} from '../../host/record.ts';
import { type Api, using } from '../../kube/api.ts';
import { applyObject } from '../../kube/objects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { loopback } from '../../system/ports.ts';
import { becomes, bounded } from '../../system/time.ts';
import { answerRequest } from './certificates.ts';

const apiGroup = 'rbac.authorization.k8s.io';
const bindingBoundMs = 10_000;
/** A server's authorizer learns of a new binding by a watch. */
const authorizerLagMs = 3000;

/** Makes the admins' group admins, and returns when the server acts on that. */
export async function bindAdmins(api: Api, signal: AbortSignal): Promise<void> {
  const spec = { groups: [adminGroup], resourceAttributes: { verb: '*', group: '*', resource: '*' } };
  const areAdmins = async (): Promise<boolean> => {
    const { status } = await api.json<{ status: { allowed: boolean } }>(
      '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      { method: 'POST', body: { spec }, signal },
    );
    return status.allowed;
  };
  if (await areAdmins()) return;
  const binding = {
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: adminGroup },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ apiGroup, kind: 'Group', name: adminGroup }],
  };
  await applyObject(api, `/apis/${apiGroup}/v1/clusterrolebindings`, binding, signal);
  if (!(await becomes(areAdmins, authorizerLagMs, signal))) throw new Error('the server does not heed it');
}

function holderOf({ user, groups = [], breakGlass, requestedBy }: CredentialRequest): {
  user: string;
  groups: string[];
} {
  if (groups.includes(mastersGroup) && !breakGlass)
    throw new BatonError(
      'BadRequest',
      `the group ${mastersGroup} bypasses all authorization, so only --break-glass gives it`,
    );
  const isLimited = user !== undefined || groups.length > 0;
  const given = breakGlass ? [mastersGroup] : isLimited ? [] : [adminGroup];
  const asker = requestedBy?.replace(/[^\w.@-]/g, '').slice(0, 64) || 'unknown';
  return { user: user ?? `baton:user:${asker}`, groups: [...new Set([...groups, ...given])] };
}

/** The cluster's `address`, or else the advertised one, unless nothing can answer there. */
function usualServer(record: ClusterRecord): string {
  const { bindAddress, advertiseAddress } = record.front;
  const { host, port } = frontAddress(record);
  const { spec } = slotOf(record);
  if (spec.address) return `https://${entranceOf(record, spec)}`;
  const isPlaceholder = advertiseAddress === placeholderAddress && isGuessed(record);
  return `https://${bindAddress.startsWith('127.') || isPlaceholder ? `${host}:${port}` : advertisedOf(record)}`;
}

/** A tunnel or a load balancer may have a name that the server's certificate lacks. */
function serverNameFor(record: ClusterRecord, server: string): string | undefined {
  const { front } = record;
  const names = ['localhost', loopback, front.advertiseAddress, front.bindAddress];
  const { hostname } = new URL(server);
  return [...names, ...extraNamesOf(slotOf(record).spec)].includes(hostname) ? undefined : 'kubernetes';
}

/** It needs only the host's files. If the server is down, the credential is issued all the same. */
export async function issueCredential(
  layout: Layout,
  record: ClusterRecord,
  request: Signed<CredentialRequest>,
): Promise<IssuedCredential> {
  const { signingRequest, breakGlass, login, requestedBy } = request;
  const { ttl = breakGlass ? '24h' : '8760h', server = usualServer(record) } = request;
  const { user, groups } = holderOf(request);
  const certificate = await answerRequest(
    issuerOf(layout, record, caNames.client),
    signingRequest,
    { commonName: user, group: groups },
    durationMs(ttl),
  );
  const entry = noteIssued(layout, record, certificate, { user, groups, login, requestedBy });
  const warnings: string[] = [];
  if (groups.includes(adminGroup))
    await bounded('the call', bindingBoundMs, async (signal) =>
      using(slotApi(layout, record), (api) => bindAdmins(api, signal)),
    ).catch((error) =>
      warnings.push(
        `the ClusterRoleBinding ${adminGroup} could not be confirmed (${messageOf(error)}), so this credential may have no rights. One from --break-glass needs no binding`,
      ),
    );
  const serverCa = lastingTrustOf(layout, record, caNames.server);
  return { ...entry, certificate, server, serverName: serverNameFor(record, server), serverCa, warnings };
}

import { caNames } from '../../../host/keys.ts';
import { applyObject } from '../../../kube/objects.ts';
import { replaceFile } from '../../../system/files.ts';
import { page } from '../../../system/page.ts';
import { acceptsConnections, loopback } from '../../../system/ports.ts';
import { sleep } from '../../../system/time.ts';
import type { Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { issue } from '../../pki/certificates.ts';
import { asAdmin, grantAccess, revokeAccess } from '../access.ts';
import { findProgram, group } from './program.ts';

const name = 'external-secrets-webhook';
const configurations = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
const ports = { serving: 'secretsWebhook', health: 'secretsWebhookHealth' };

/** A server learns by a watch that a webhook is gone, and may have calls to it under way. */
const serversLagMs = 1000;

async function register(slot: Slot, signal: AbortSignal): Promise<void> {
  const caBundle = Buffer.from(slot.trust(caNames.server)).toString('base64');
  const webhooks = ['externalsecret', 'secretstore', 'clustersecretstore'].map((kind) => ({
    name: `${kind}.${group}`,
    rules: [
      { apiGroups: [group], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: [`${kind}s`] },
    ],
    clientConfig: {
      url: `https://${loopback}:${slot.port(ports.serving)}/validate-external-secrets-io-v1-${kind}`,
      caBundle,
    },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  }));
  const object = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks,
  };
  await asAdmin(slot, (api) => applyObject(api, configurations, object, signal));
}

const unregister = (slot: Slot): Promise<unknown> =>
  asAdmin(slot, (api) => api.find(`${configurations}/${name}`, { method: 'DELETE' }));

/** Validates External Secrets' own objects, and no others, so it cannot keep a server from starting. */
export const externalSecretsWebhook: Member = {
  name,
  role: 'addon',
  shared: true,
  listens: true,
  ports: Object.values(ports),
  findPrograms: async (host, _, context) => ({ [name]: await findProgram(host, context) }),
  async prepare(slot, signal) {
    const { certificate, key } = await issue(slot.issuer(caNames.server), {
      commonName: name,
      hosts: [loopback, 'localhost'],
    });
    const files = {
      'tls.crt': certificate,
      'tls.key': key,
      'ca.crt': slot.trust(caNames.server),
    };
    for (const [file, text] of Object.entries(files)) replaceFile(slot.sharedFile(name, file), text);
    return {
      program: slot.program(name).path,
      args: [
        'webhook',
        `--port=${slot.port(ports.serving)}`,
        `--healthz-addr=${loopback}:${slot.port(ports.health)}`,
        '--metrics-addr=0',
        `--cert-dir=${slot.sharedFile(name)}`,
        '--dns-name=localhost',
        // By default it exits when its certificate has 90 days left.
        '--lookahead-interval=24h',
      ],
      env: { KUBECONFIG: await grantAccess(slot, name, [], signal) },
    };
  },
  gate: {
    async probe({ slot, signal }) {
      await page(slot.port(ports.health), '/readyz', signal);
      if (!(await acceptsConnections(slot.port(ports.serving)))) return 'it is not listening';
      await register(slot, signal);
      return undefined;
    },
  },
  // A server refuses the writes for which it cannot reach the webhook.
  async withdraw(slot) {
    if (await unregister(slot)) await sleep(serversLagMs);
  },
  async leave(slot) {
    await unregister(slot);
    await revokeAccess(slot, name);
  },
};

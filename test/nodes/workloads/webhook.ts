import { expect } from 'vitest';
import { pod, service } from '../objects.ts';
import { soon } from '../rig.ts';
import { selfSigned } from '../self-signed.ts';
import { workloadsImageName } from './image.ts';

const configuration = (certificate) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'MutatingWebhookConfiguration',
  metadata: { name: 'stamp' },
  webhooks: [
    {
      name: 'stamp.example.com',
      failurePolicy: 'Fail',
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: 'default', name: 'webhook' }, caBundle: btoa(certificate) },
      rules: [
        { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE', 'UPDATE'] },
      ],
      // Kubernetes's manual advises this of every webhook.
      namespaceSelector: {
        matchExpressions: [
          { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] },
        ],
      },
    },
  ],
});

/** Runs the webhook on a node. From then on, no ConfigMap outside kube-system can be written unless it answers. */
export async function startWebhook({ kubectl }, node) {
  const { cert, key } = await selfSigned('webhook.default.svc');
  const container = {
    image: workloadsImageName,
    command: ['node', '/webhook-main.mjs'],
    env: Object.entries({ CERT: cert, KEY: key }).map(([name, value]) => ({ name, value })),
    readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 2, timeoutSeconds: 10 },
  };
  await kubectl.apply(pod('webhook', node, container), service('webhook', 443, 8443), configuration(cert));
  await soon(async () =>
    expect(await kubectl('create', 'configmap', 'trial', '--dry-run=server', '--output=yaml')).toContain(
      'admitted:',
    ),
  );
}

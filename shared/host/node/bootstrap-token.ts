import { randomInt } from 'node:crypto';
import type { V1Secret } from '@kubernetes/client-node';
import type { Api } from '../../kube/api.ts';

export const tokenSecrets = '/api/v1/namespaces/kube-system/secrets';

const randomWord = (length: number): string =>
  Array.from({ length }, () => randomInt(36).toString(36)).join('');

/** Makes a bootstrap token that authenticates, with these further fields in its Secret. */
export async function createBootstrapToken(
  api: Api,
  labels: Record<string, string>,
  fields: Record<string, string>,
): Promise<{ id: string; token: string }> {
  const [id, secret] = [randomWord(6), randomWord(16)];
  const body: V1Secret = {
    metadata: { name: `bootstrap-token-${id}`, labels },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      'token-id': id,
      'token-secret': secret,
      'usage-bootstrap-authentication': 'true',
      ...fields,
    },
  };
  await api.json(tokenSecrets, { method: 'POST', body });
  return { id, token: `${id}.${secret}` };
}

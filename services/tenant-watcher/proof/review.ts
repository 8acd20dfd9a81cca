import type { V1TokenReview, V1TokenReviewStatus } from '@kubernetes/client-node';
import type { Api } from '../../../shared/kube/api.ts';

/** A review passes through admission, where a webhook may take 30 s. */
export const admissionMs = 35_000;

/** What a server makes of a token. Unlike a 401, this says why it was refused. */
export async function reviewToken(
  api: Api,
  token: string,
  signal: AbortSignal,
): Promise<V1TokenReviewStatus> {
  const { status = {} } = await api.json<V1TokenReview>('/apis/authentication.k8s.io/v1/tokenreviews', {
    method: 'POST',
    body: { spec: { token } },
    timeoutMs: admissionMs,
    signal,
  });
  return status;
}

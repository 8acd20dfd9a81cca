import type { V1Pod } from '@kubernetes/client-node';
import { type Api, isStatus, withQuery } from '../../shared/kube/api.ts';
import { mirror } from '../../shared/kube/mirror.ts';
import { BatonError, messageOf } from '../../shared/system/errors.ts';

const mostExamples = 5;

export function isWorking({ metadata, spec, status }: V1Pod): boolean {
  return (
    status?.phase === 'Running' &&
    Boolean(spec?.nodeName) &&
    metadata?.namespace !== 'kube-system' &&
    !metadata?.ownerReferences?.some(({ kind }) => kind === 'DaemonSet')
  );
}

/** Watches until no pod is working, for at most `waitMs` after the first list, and says what is left. */
export async function awaitIdle(
  api: Api,
  { selector, waitMs }: { selector?: string; waitMs: number },
  signal: AbortSignal,
): Promise<{ working: number; examples: string[] }> {
  const done = new AbortController();
  let working: string[] | undefined;
  let failure: unknown;
  let timer: NodeJS.Timeout | undefined;

  const path = withQuery('/api/v1/pods', { fieldSelector: 'status.phase=Running', labelSelector: selector });
  await mirror<V1Pod>(api, path, AbortSignal.any([signal, done.signal]), {
    changed(pods) {
      working = [...pods].filter(([, pod]) => isWorking(pod)).map(([name]) => name);
      timer ??= setTimeout(() => done.abort(), waitMs);
      if (working.length === 0) done.abort();
    },
    lost(error) {
      failure = error;
      done.abort();
    },
  });
  clearTimeout(timer);

  if (isStatus(failure, 400))
    throw new BatonError('BadSpec', `idle.selector is not a label selector: ${messageOf(failure)}`);
  if (!working)
    throw new BatonError('NotAnswering', `the pods cannot be listed: ${messageOf(failure ?? signal.reason)}`);
  return { working: working.length, examples: working.slice(0, mostExamples) };
}

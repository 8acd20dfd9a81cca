import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { KubernetesObject, V1Status } from '@kubernetes/client-node';
import { type Api, ApiError, withQuery } from './api.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/** The server is asked to end each watch after this long, so a watch that lasts longer has lost its connection. */
const usualSeconds = 10;

/** One watch request's events. A refusal, or an error in the stream, is thrown. */
export async function* watch<T extends KubernetesObject>(
  api: Api,
  path: string,
  resourceVersion: string | undefined,
  signal: AbortSignal,
  watchSeconds = usualSeconds,
): AsyncGenerator<WatchEvent<T>> {
  const query = {
    watch: 'true',
    allowWatchBookmarks: 'true',
    timeoutSeconds: String(watchSeconds),
    resourceVersion,
  };
  const response = await api.open(withQuery(path, query), { signal, timeoutMs: (watchSeconds + 3) * 1000 });
  if (response.statusCode !== 200) throw new ApiError(response.statusCode ?? 0, path, await text(response));
  yield* eventsIn<T>(response, path);
}

/** The events in a watch's response. An error event is thrown. */
export async function* eventsIn<T>(response: Readable, path: string): AsyncGenerator<WatchEvent<T>> {
  let partial = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (partial + chunk).split('\n');
    partial = lines.pop() ?? '';
    for (const line of lines) {
      const event: WatchEvent<T> | { type: 'ERROR'; object: V1Status } = JSON.parse(line);
      if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, path, line);
      yield event;
    }
  }
}

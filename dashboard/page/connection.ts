import type { Timeline, Update } from '../news.ts';
import type { Model } from './model.ts';
import { currentToken, keepToken } from './token.ts';

const pollMs = 400;
const silenceMs = 6000;

function get(path: string, query: Record<string, string>, signal: AbortSignal): Promise<Response> {
  const authorization = `Bearer ${encodeURIComponent(currentToken() ?? '')}`;
  return fetch(`${path}?${new URLSearchParams(query)}`, { headers: { authorization }, signal });
}

export async function fetchTimeline(cluster: string, id: string, signal: AbortSignal): Promise<Timeline> {
  const response = await get('timeline', { cluster, id }, signal);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function poll(model: Model): Promise<void> {
  const token = currentToken();
  if (token === undefined) model.lock = 'missing';
  if (token === undefined || model.lock) return;
  const response = await get('feed', { since: model.cursor }, AbortSignal.timeout(silenceMs));
  // Another token has been given meanwhile.
  if (token !== currentToken()) return;
  if (response.status === 401) model.lock = 'refused';
  else if (!response.ok) model.lose(await response.text());
  else {
    keepToken(token);
    model.update((await response.json()) as Update);
  }
}

/** Keeps the model up to date while the tab can be seen. */
export async function follow(model: Model, changed: () => void): Promise<never> {
  for (;;) {
    if (!document.hidden) {
      await poll(model).catch(() => model.lose('`baton dashboard` does not answer'));
      changed();
    }
    await new Promise((resolve) => setTimeout(resolve, pollMs));
  }
}

import { pulseMs, type Timeline } from '../news.ts';
import type { Model } from './model.ts';

const silenceMs = 6 * pulseMs;

/** The token is kept as long as the tab is open, and is sent only where this code sends it. */
export const keepToken = (token: string): void => sessionStorage.setItem('token', token);

function get(path: string, signal: AbortSignal): Promise<Response> {
  const token = encodeURIComponent(sessionStorage.getItem('token') ?? '');
  return fetch(path, { headers: { authorization: `Bearer ${token}` }, signal });
}

export async function fetchTimeline(cluster: string, id: string, signal: AbortSignal): Promise<Timeline> {
  const response = await get(`timeline?${new URLSearchParams({ cluster, id })}`, signal);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Returns why the feed has ended. */
async function read(model: Model, changed: () => void): Promise<string | undefined> {
  const silent = new AbortController();
  let watchdog = setTimeout(() => silent.abort(), silenceMs);
  try {
    const response = await get('feed', silent.signal);
    model.needsToken = response.status === 401;
    if (!response.ok || !response.body) return await response.text();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = '';
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silent.abort(), silenceMs);
      const lines = (rest + part.value).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) model.take(JSON.parse(line));
      changed();
    }
    return model.stale?.why;
  } catch {
    return undefined;
  } finally {
    clearTimeout(watchdog);
    silent.abort();
  }
}

/** Keeps the model up to date until the token is refused. */
export async function follow(model: Model, changed: () => void): Promise<void> {
  for (;;) {
    model.lose((await read(model, changed)) ?? 'baton dashboard does not answer');
    changed();
    if (model.needsToken) return;
    await new Promise((resolve) => setTimeout(resolve, pulseMs));
  }
}

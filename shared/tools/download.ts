import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { messageOf } from '../system/errors.ts';
import { redact } from '../system/redact.ts';
import type { Watch } from './job.ts';
import type { ProxyRoutes } from './proxy.ts';

const progressEveryMs = 2_000;
const defaultStallMs = 60_000;

export interface DownloadOptions extends Watch {
  maxBytes: number;
  /** How long the server may send nothing. */
  stallMs?: number;
}

/** The server has answered that it has no such file. */
export class NotFound extends Error {}

/** The only form of a URL that may be printed. */
export function withoutCredentials(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** fetch refuses credentials in a URL, so they go in a header. fetch drops that header on a redirect to another origin. */
function headersFor(url: string): Record<string, string> {
  const { username, password } = new URL(url);
  const basic = Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
  return {
    'accept-encoding': 'identity',
    ...((username || password) && { authorization: `Basic ${basic}` }),
  };
}

/** fetch says only "fetch failed" or "terminated", and keeps the reason in a cause. */
function reasonOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(reasonOf).join(', ');
  return (error instanceof TypeError || error instanceof DOMException) && error.cause
    ? reasonOf(error.cause)
    : messageOf(error);
}

const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(1);

/** Streams a URL into a new file, and returns the SHA-256 of what was written, in hex. */
export async function download(url: string, path: string, options: DownloadOptions): Promise<string> {
  const { signal, onProgress, maxBytes, stallMs = defaultStallMs } = options;
  const shown = withoutCredentials(url);
  const file = await open(path, 'w', 0o600);
  const ended = new AbortController();
  const abort = (): void => ended.abort();
  const stall = setTimeout(() => ended.abort(new Error(`nothing came for ${stallMs / 1000} s`)), stallMs);
  signal?.addEventListener('abort', abort);
  let received = 0;
  let status: number | undefined;
  let dispatcher: ProxyRoutes | undefined;
  try {
    signal?.throwIfAborted();
    // Loaded here, since most processes never download anything.
    const { fetch, ProxyRoutes: Routes } = await import('./proxy.ts');
    dispatcher = new Routes();
    const response = await fetch(shown, { headers: headersFor(url), signal: ended.signal, dispatcher });
    status = response.status;
    if (response.status !== 200 || !response.body) throw new Error(`the server answered ${response.status}`);
    const total = Number(response.headers.get('content-length'));
    const hash = createHash('sha256');
    let reportedAt = performance.now();
    for await (const chunk of response.body) {
      stall.refresh();
      received += chunk.length;
      if (received > maxBytes) throw new Error(`it is larger than ${megabytes(maxBytes)} MB`);
      hash.update(chunk);
      await file.appendFile(chunk);
      if (performance.now() - reportedAt < progressEveryMs) continue;
      reportedAt = performance.now();
      onProgress?.(
        `${posix.basename(shown)}: ${megabytes(received)}${total ? ` of ${megabytes(total)}` : ''} MB`,
      );
    }
    return hash.digest('hex');
  } catch (cause) {
    signal?.throwIfAborted();
    const how = received > 0 ? `broke off after ${received} bytes` : 'failed';
    const message = `the download of ${shown} ${how}: ${redact(reasonOf(cause))}`;
    throw status === 404 ? new NotFound(message) : new Error(message, { cause });
  } finally {
    clearTimeout(stall);
    signal?.removeEventListener('abort', abort);
    abort();
    await Promise.all([file.close(), dispatcher?.end()]);
  }
}

import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect, createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import type { KubernetesListObject, KubernetesObject } from '@kubernetes/client-node';

export interface Endpoint {
  host: string;
  port: number;
  /** Without it, the system's are trusted. */
  ca?: string;
  /** A certificate and its key, in one PEM text. Without it, requests are anonymous. */
  identity?: string;
  /** The name to expect in the server's certificate, if not `host`. */
  servername?: string;
  /** What comes before every path. */
  prefix?: string;
  /** Headers for each request, such as a token that may have been renewed. */
  credentials?: () => Promise<Record<string, string>>;
}

export interface RequestOptions {
  method?: string;
  /** Sent as JSON, unless it is a Buffer. */
  body?: unknown;
  headers?: Record<string, string>;
  /** The longest silence to put up with. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** An answer other than success. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, path: string, body: string) {
    const message = /"message":"((?:[^"\\]|\\.)*)"/.exec(body)?.[1] ?? body.replace(/\s+/g, ' ');
    super(`${path.replace(/\?.*/, '')} answered ${status}: ${message.slice(0, 300)}`);
    this.status = status;
  }
}

export function isStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function withQuery(path: string, query: Record<string, string | undefined>): string {
  const pairs = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return pairs.length === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(pairs)}`;
}

/**
 * A JSON client for one server, typed by @kubernetes/client-node. That package's own transport has
 * no timeouts, shakes hands for each request and drops the fields it does not know.
 */
export class Api {
  readonly #endpoint: Endpoint;
  readonly #secureContext: SecureContext;
  readonly #agent: Agent;

  constructor(endpoint: Endpoint) {
    const { ca, identity } = endpoint;
    this.#endpoint = endpoint;
    this.#secureContext = createSecureContext({ ca, cert: identity, key: identity });
    this.#agent = new Agent({ keepAlive: true, secureContext: this.#secureContext });
  }

  /** A connection of the caller's own, which `close` does not end. */
  connect(): TLSSocket {
    const { host, port, servername } = this.#endpoint;
    return connect({ host, port, servername, secureContext: this.#secureContext });
  }

  /** Resolves at the response's headers, whatever its status. */
  async open(
    path: string,
    { method, body, headers, timeoutMs = 5000, signal }: RequestOptions = {},
  ): Promise<IncomingMessage> {
    const { host, port, servername, prefix = '', credentials } = this.#endpoint;
    const login = credentials && (await credentials());
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = request(
        {
          host,
          port,
          servername,
          path: prefix + path,
          method,
          signal,
          agent: this.#agent,
          timeout: timeoutMs,
          headers: { 'user-agent': 'baton', 'content-type': 'application/json', ...login, ...headers },
        },
        (incoming) => {
          response = incoming;
          resolve(incoming);
        },
      );
      outgoing.on('timeout', () =>
        (response ?? outgoing).destroy(new Error(`no answer within ${timeoutMs / 1000}s`)),
      );
      outgoing.on('error', (error) => reject(signal?.aborted ? signal.reason : error));
      outgoing.end(body === undefined || body instanceof Buffer ? body : JSON.stringify(body));
    });
  }

  async fetch(path: string, options?: RequestOptions): Promise<{ status: number; body: string }> {
    const response = await this.open(path, options);
    return { status: response.statusCode ?? 0, body: await text(response) };
  }

  async json<T>(path: string, options?: RequestOptions): Promise<T> {
    const { status, body } = await this.fetch(path, options);
    if (status >= 300) throw new ApiError(status, path, body);
    return JSON.parse(body);
  }

  /** The object, or undefined if there is none. */
  async find<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    return this.json<T>(path, options).catch((error) =>
      isStatus(error, 404) ? undefined : Promise.reject(error),
    );
  }

  async *pages<T extends KubernetesObject>(
    path: string,
    options?: RequestOptions,
  ): AsyncGenerator<{ items: T[]; resourceVersion?: string }> {
    let next: string | undefined;
    do {
      const page = await this.json<KubernetesListObject<T> & { metadata: { continue?: string } }>(
        withQuery(path, { limit: '500', continue: next }),
        { timeoutMs: 30_000, ...options },
      );
      yield { items: page.items ?? [], resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    } while (next);
  }

  async list<T extends KubernetesObject>(
    path: string,
    options?: RequestOptions,
  ): Promise<{ items: T[]; resourceVersion?: string }> {
    let items: T[] = [];
    let resourceVersion: string | undefined;
    for await (const page of this.pages<T>(path, options))
      [items, resourceVersion] = [items.concat(page.items), page.resourceVersion];
    return { items, resourceVersion };
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** Uses a client, then closes its connections: an idle one would keep a retiring server waiting. */
export async function using<T>(api: Api, use: (api: Api) => Promise<T>): Promise<T> {
  try {
    return await use(api);
  } finally {
    api.close();
  }
}

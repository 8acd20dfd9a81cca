// What a request's method and URL say of it.

const group = '^/(?:api/v1|apis/[^/]+/[^/]+)';
const collection = new RegExp(`${group}(?:/namespaces/[^/]+)?/[^/]+/?$`);
const oldWatch = new RegExp(`${group}/watch/`);
const subresource = new RegExp(`${group}/(?!watch/)(?:namespaces/[^/]+/|(?!namespaces/))[^/]+/[^/]+/[^/]`);
const stream =
  /^\/api\/v1(?:\/namespaces\/[^/]+)?\/(?:pods|nodes|services)\/[^/]+\/(?:log|exec|attach|portforward|proxy)(?:\/|$)/;

/** A stream may last for hours, and cannot be moved. */
export type Kind = 'request' | 'watch' | 'stream';

export class Target {
  readonly path: string;
  /** As the client spelt them, since Go and JavaScript do not decode them all alike. */
  readonly #pairs: string[];
  #parameters: URLSearchParams | undefined;

  constructor(url: string) {
    const at = url.indexOf('?');
    this.path = at < 0 ? url : url.slice(0, at);
    this.#pairs = at < 0 ? [] : url.slice(at + 1).split('&');
  }

  /** Go skips a pair with a semicolon, and takes the first of several. */
  get(name: string): string | undefined {
    if (this.#pairs.length === 0) return undefined;
    this.#parameters ??= new URLSearchParams(this.#pairs.filter((pair) => !pair.includes(';')).join('&'));
    return this.#parameters.get(name) ?? undefined;
  }

  /** The server takes any value as true, except `0` and `false`. */
  isSet(name: string): boolean {
    return !/^(0|false)$/i.test(this.get(name) ?? '0');
  }

  /** The URL with some parameters replaced, or for undefined removed. */
  with(changes: Record<string, string | number | undefined>): string {
    const kept = this.#pairs.filter(
      (pair) => !Object.hasOwn(changes, [...new URLSearchParams(pair).keys()][0] ?? ''),
    );
    const added = Object.entries(changes).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
    );
    return `${this.path}?${[...kept, ...added].join('&')}`;
  }

  /** `upgrade` is the protocol that the client has asked to switch to. */
  kindFor(method: string, upgrade?: string): Kind {
    if (stream.test(this.path)) return 'stream';
    const watches =
      method === 'GET' && (oldWatch.test(this.path) || (collection.test(this.path) && this.isSet('watch')));
    if (upgrade !== undefined) return watches && /^websocket$/i.test(upgrade) ? 'watch' : 'stream';
    return watches ? 'watch' : 'request';
  }

  /** A health check wants the server's present state, so it is never held. */
  get asksForHealth(): boolean {
    return /^\/(healthz|livez|readyz)(\/|$)/.test(this.path);
  }

  /** A GET of a subresource does not count, since it may run a command or reach a user's program. */
  onlyReads(method: string): boolean {
    return (method === 'GET' || method === 'HEAD') && !subresource.test(this.path);
  }

  /** Whether the client has asked for the present state as events, with the bookmark that ends them. */
  get isStreamingList(): boolean {
    const isImplied =
      ['', '0'].includes(this.get('resourceVersion') ?? '') && !this.get('resourceVersionMatch');
    const sendsState =
      this.get('sendInitialEvents') === undefined ? isImplied : this.isSet('sendInitialEvents');
    return sendsState && this.isSet('allowWatchBookmarks');
  }

  /** Whether the server answers from its cache, once that has all that it believes the store to have. */
  readsLatest(method: string): boolean {
    return (
      (method === 'GET' || method === 'DELETE') &&
      (collection.test(this.path) || oldWatch.test(this.path)) &&
      !this.get('resourceVersion')
    );
  }
}

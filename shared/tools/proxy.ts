import { unescape as percentDecode } from 'node:querystring';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { conceal } from '../system/redact.ts';

// Node's own fetch comes with another undici in each release, and may refuse this one's dispatchers.
export { fetch } from 'undici';

/** The lower-case variable wins, as in curl. An empty one counts as unset. */
const setting = (name: string): string => process.env[name.toLowerCase()] || process.env[name] || '';

function proxyUrl(name: string): string {
  const text = setting(name).trim();
  if (!text) return '';
  const full = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  // The value is left out, as a password cannot be cut from a URL that does not parse.
  if (!url || !['http:', 'https:', 'socks5:'].includes(url.protocol))
    throw new Error(`${name} must be an http://, https:// or socks5:// URL`);
  conceal(percentDecode(url.password));
  return url.href;
}

const isLoopback = (origin: string | URL): boolean =>
  /^(?:(?:.+\.)?localhost\.?|127(?:\.\d+){3}|\[::1\])$/.test(new URL(origin).hostname);

/** Sends each request as HTTPS_PROXY, HTTP_PROXY and NO_PROXY say, but loopback always directly. */
export class ProxyRoutes extends EnvHttpProxyAgent {
  readonly #direct = new Agent();

  constructor() {
    super({
      httpProxy: proxyUrl('HTTP_PROXY'),
      httpsProxy: proxyUrl('HTTPS_PROXY'),
      noProxy: setting('NO_PROXY'),
      // Most proxies allow a tunnel to port 443 alone, so plain HTTP is forwarded instead.
      proxyTunnel: false,
    });
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    return options.origin && isLoopback(options.origin)
      ? this.#direct.dispatch(options, handler)
      : super.dispatch(options, handler);
  }

  async end(): Promise<void> {
    await Promise.all([this.destroy(), this.#direct.destroy()]);
  }
}

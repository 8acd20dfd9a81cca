import { unescape as percentDecode } from 'node:querystring';
import { conceal } from '../system/redact.ts';

/** The proxy variables, by their names in capitals. Programs differ in the case that they read. */
export const proxyNames = ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'] as const;
export type ProxySettings = Partial<Record<(typeof proxyNames)[number], string>>;

/** As for downloads, the lower-case name counts first, and an empty value is none. */
export function proxyIn(env: NodeJS.ProcessEnv): ProxySettings {
  return Object.fromEntries(
    proxyNames.flatMap((name) => {
      const value = env[name.toLowerCase()]?.trim() || env[name]?.trim();
      return value ? [[name, value]] : [];
    }),
  );
}

export function inBothCases(settings: ProxySettings): Record<string, string> {
  return Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) => [
      [name, value],
      [name.toLowerCase(), value],
    ]),
  );
}

/** Go takes an address with no scheme for an HTTP proxy's. */
function urlOf(proxy: string): URL | undefined {
  const text = proxy.includes('://') ? proxy : `http://${proxy}`;
  const url = URL.canParse(text) && !/\s/.test(text) ? new URL(text) : undefined;
  return url && /^(https?|socks5h?):$/.test(url.protocol) ? url : undefined;
}

/** Kubernetes ignores a proxy that it cannot parse, in silence. The value is not shown, since it may hold a password. */
export function proxyProblem(settings: ProxySettings): string | undefined {
  const bad = (['HTTPS_PROXY', 'HTTP_PROXY'] as const).find((name) => {
    const proxy = settings[name];
    return proxy && !urlOf(proxy);
  });
  return (
    bad &&
    `${bad} is not a proxy's URL: expected a scheme (http, https or socks5), a host and a port, with any signs in a password percent-encoded`
  );
}

/** Has the proxies' passwords hidden wherever a member prints them. */
export function concealProxy({ HTTPS_PROXY, HTTP_PROXY }: ProxySettings): void {
  for (const proxy of [HTTPS_PROXY, HTTP_PROXY]) {
    const [, login, password] = /^(?:\w+:\/\/)?([^:]*:(.*))@/s.exec(proxy ?? '') ?? [];
    // A short password is hidden only together with its user.
    for (const secret of [login, password]) if (secret) [secret, percentDecode(secret)].forEach(conceal);
  }
}

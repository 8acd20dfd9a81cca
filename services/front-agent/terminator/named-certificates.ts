// Chooses among the certificates of `--tls-sni-cert-key` as an apiserver does.
import type { X509Certificate } from 'node:crypto';
import type { SecureContext } from 'node:tls';

export interface Named {
  leaf: X509Certificate;
  context: SecureContext;
  /** The names that the flag gives it. */
  names: string[];
}

function ownNames({ leaf }: Named): string[] {
  const alternatives = [...(leaf.subjectAltName ?? '').matchAll(/(?:^|, )DNS:([^,]+)/g)];
  return [...leaf.subject.matchAll(/^CN=(.+)$/gm), ...alternatives].map(([, name = '']) => name);
}

/** Returns the function that finds the context for the name that a client asks for. Undefined means the `usual` certificate. */
export function chooser(usual: X509Certificate, all: Named[]): (name: string) => SecureContext | undefined {
  // A name in a flag outranks one in a certificate, and an earlier flag outranks a later one.
  const lastFirst = all.toReversed();
  const byName = new Map([
    ...lastFirst.flatMap((each) =>
      each.names.length > 0 ? [] : ownNames(each).map((name) => [name, each] as const),
    ),
    ...lastFirst.flatMap((each) => each.names.map((name) => [name, each] as const)),
  ]);
  return (asked) => {
    const name = asked.toLowerCase();
    const listed = byName.get(name) ?? byName.get(name.replace(/^[^.]*/, '*'));
    if (listed || usual.checkHost(name)) return listed?.context;
    return [...byName.values()].find(({ leaf }) => leaf.checkHost(name))?.context;
  };
}

import { valueIn } from '../../../../shared/contract/flags.ts';
import { BatonError } from '../../../../shared/errors.ts';
import { certificatesIn } from '../../../../shared/host/certificates.ts';
import { type Authorities, slotOf } from '../../../../shared/host/record.ts';
import { digestOf } from '../../../../shared/system/digest.ts';
import { argumentsOf } from '../../../../shared/system/procfs.ts';
import type { Site } from '../../members/member.ts';

/** The digest of a file's certificates, from one of them on. */
export function digestOfCertificates(path: string | undefined, from = 0): string {
  return digestOf(
    Buffer.concat(
      certificatesIn(path)
        .slice(from)
        .map(({ raw }) => raw),
    ),
  );
}

/** The CAs named on the running process's own command line, which a wrapper may have changed. */
function authoritiesOf(pid: number): Authorities | undefined {
  const args = argumentsOf(pid);
  if (args.length === 0) return undefined;
  const digest = (flag: string, from = 0): string => digestOfCertificates(valueIn(args, flag), from);
  return {
    server: digest('tls-cert-file', -1),
    client: digest('client-ca-file'),
    requestHeader: digest('requestheader-client-ca-file'),
  };
}

export const titles = {
  server: 'server CA',
  client: 'client CA',
  requestHeader: 'request-header CA',
} as const;

/** Notes a server's CAs in its slot's record. A new slot's must equal the active slot's. */
export function checkAuthorities(site: Site, pid: number): void {
  const { record, slot } = site;
  const found = authoritiesOf(pid);
  if (!found) return;
  const expected = slot === record.activeSlot ? undefined : slotOf(record).authorities;
  for (const [key, title] of Object.entries(titles) as [keyof Authorities, string][]) {
    if (!expected || expected[key] === found[key]) continue;
    throw new BatonError(
      'CaMismatch',
      `the ${title} of slot ${slot} (${found[key]}) differs from that of slot ${record.activeSlot} (${expected[key]})`,
    );
  }
  if (JSON.stringify(found) === JSON.stringify(slotOf(record, slot).authorities)) return;
  site.cluster.update((draft) => Object.assign(slotOf(draft, slot), { authorities: found }));
}

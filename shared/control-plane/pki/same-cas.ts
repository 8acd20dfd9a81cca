import { valueIn } from '../../contract/flags.ts';
import { caNames, setOf, trustFileOf } from '../../host/keys.ts';
import { type CaDigests, slotOf } from '../../host/record.ts';
import { digestOf } from '../../system/digest.ts';
import { BatonError } from '../../system/errors.ts';
import { certificatesIn } from '../../system/pem.ts';
import { argumentsOf } from '../../system/procfs.ts';
import type { Slot } from '../members/slot.ts';
import { chainFileOf } from './certificates.ts';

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
function caDigestsOf(pid: number): CaDigests | undefined {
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

function expectedOf(slot: Slot): CaDigests | undefined {
  const { record, name, host, config } = slot;
  if (name === record.activeSlot) return undefined;
  const [own, serving] = [config, slotOf(record)].map((each) => setOf(each, 'ca'));
  if (own?.issuer === serving?.issuer && `${own?.accepted}` === `${serving?.accepted}`)
    return slotOf(record).caDigests;
  return {
    server: digestOfCertificates(chainFileOf(slot.issuer(caNames.server)), -1),
    client: digestOfCertificates(trustFileOf(host.layout, record, caNames.client, name)),
    requestHeader: digestOfCertificates(trustFileOf(host.layout, record, caNames.requestHeader, name)),
  };
}

/** Notes a server's CAs in its slot's record. A new slot's must equal the active slot's, or in a rotation the planned ones. */
export function requireSameCas(slot: Slot, pid: number): void {
  const { record, name } = slot;
  const found = caDigestsOf(pid);
  if (!found) return;
  const expected = expectedOf(slot);
  for (const [key, title] of Object.entries(titles) as [keyof CaDigests, string][]) {
    if (!expected || expected[key] === found[key]) continue;
    throw new BatonError(
      'CaMismatch',
      `the ${title} of slot ${name} (${found[key]}) differs from that of slot ${record.activeSlot} (${expected[key]})`,
    );
  }
  if (JSON.stringify(found) === JSON.stringify(slotOf(record, name).caDigests)) return;
  slot.cluster.update((draft) => Object.assign(slotOf(draft, name), { caDigests: found }));
}

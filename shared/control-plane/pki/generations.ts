// Makes the files of a new generation of keys.
import { randomBytes } from 'node:crypto';
import type { KeyKind } from '../../contract/keys.ts';
import { caNames, replacedBy, stemOf } from '../../host/keys.ts';
import { makeCa } from './certificates.ts';
import { keysNamedIn } from './encryption-keys.ts';
import { keyIdOf, newServiceAccountKey } from './service-accounts.ts';

/** Each rotation adds a certificate to every handshake, so only clients that trust one of the last few CAs are served. */
const longestChain = 8;

/** What a new generation follows. */
export interface Forerunner {
  cluster: string;
  generation: number;
  /** Reads a file of pki/, on the host or in a backup. */
  read(file: string): string | undefined;
  /** The user's encryption configurations: the one in use, and any that a rollback could return to. */
  encryptionConfigs: string[];
}

/** Texts by their names in pki/. */
type Files = Record<string, string>;

/**
 * Each old CA signs its successor too. Shown with that chain, a certificate of the new CA is good for a kubelet, a
 * pod or an aggregated API server that knows only the old CA.
 */
async function newCas(generation: number, former: Forerunner): Promise<Files> {
  const files: Files = {};
  for (const name of Object.values(caNames)) {
    const old = (ending: string): string => former.read(`${stemOf(name, former.generation)}.${ending}`) ?? '';
    const commonName = `${former.cluster.slice(0, 32)} ${name} ${generation}`;
    const made = await makeCa(commonName, { certificate: old('crt'), key: old('key') });
    const above = (old('chain') || old('crt')).match(
      /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g,
    );
    const stem = stemOf(name, generation);
    files[`${stem}.crt`] = made.certificate;
    files[`${stem}.key`] = made.key;
    files[`${stem}.chain`] = `${[made.crossSigned, ...(above ?? [])].slice(0, longestChain).join('\n')}\n`;
  }
  return files;
}

/** `.replaces` names all earlier keys, so that they are known for what they are when a file of the user's still has them. */
function successor(kind: KeyKind, generation: number, former: Forerunner, key: string, ids: string[]): Files {
  const replaced = new Set([...replacedBy(former.read, kind, former.generation), ...ids]);
  const stem = stemOf(kind, generation);
  return { [`${stem}.key`]: key, [`${stem}.replaces`]: `${[...replaced].join('\n')}\n` };
}

export async function newGeneration(kind: KeyKind, generation: number, former: Forerunner): Promise<Files> {
  if (kind === 'ca') return newCas(generation, former);
  if (kind === 'service-account') {
    const old = former.read(`${stemOf(kind, former.generation)}.key`) ?? '';
    return successor(kind, generation, former, await newServiceAccountKey(), [keyIdOf(old)]);
  }
  const keys = former.encryptionConfigs.flatMap(keysNamedIn);
  const key = { type: keys[0]?.type ?? 'secretbox', secret: randomBytes(32).toString('base64') };
  const ids = keys.map(({ id }) => id);
  return successor(kind, generation, former, JSON.stringify(key), ids);
}

// A cluster's keys travel through NATS, encrypted with age to the one host that is to have them.

import { existsSync, readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Host } from '../../../shared/control-plane/host.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { replaceFile } from '../../../shared/system/files.ts';

const keyOf = async ({ layout }: Host): Promise<string> => {
  const path = layout.path('host.key');
  const fresh = await (await import('age-encryption')).generateIdentity();
  if (!existsSync(path)) replaceFile(path, `${fresh}\n`);
  return readFileSync(path, 'utf8').trim();
};

/** The host makes its key when it is first asked for it. */
export async function publicKeyOf(host: Host): Promise<string> {
  return (await import('age-encryption')).identityToRecipient(await keyOf(host));
}

export async function seal(text: string, publicKey: string): Promise<string> {
  const encrypter = new (await import('age-encryption')).Encrypter();
  encrypter.addRecipient(publicKey);
  return Buffer.from(await encrypter.encrypt(gzipSync(text))).toString('base64');
}

export async function unseal(host: Host, sealed: string): Promise<string> {
  const decrypter = new (await import('age-encryption')).Decrypter();
  decrypter.addIdentity(await keyOf(host));
  const opened = await decrypter.decrypt(Buffer.from(sealed, 'base64')).catch(() => {
    throw new BatonError(
      'DamagedState',
      `${host.layout.path('host.key')} is not the key with which this host joined: restore it, or take the host out of \`hosts\` and add it again`,
    );
  });
  return gunzipSync(opened).toString();
}

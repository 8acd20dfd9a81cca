// Reads what a k3s keeps in its database.
import { createDecipheriv, createHash, pbkdf2Sync } from 'node:crypto';
import * as z from 'zod';
import { queryDsn } from '../../control-plane/stores/query.ts';
import { messageOf } from '../../system/errors.ts';
import { redact } from '../../system/redact.ts';
import { cannotAdopt } from './plan.ts';

const [nonceBytes, tagBytes] = [12, 16];

const file = z
  .object({ Content: z.base64() })
  .transform(({ Content }) => Buffer.from(Content, 'base64').toString());
const bootstrap = z.object({ ServerCA: file, PasswdFile: file, EncryptionConfig: file.optional() });

/** The text of the files that k3s's servers share. */
export type Bootstrap = z.output<typeof bootstrap>;

export async function storedValue(dsn: string, key: string): Promise<string | undefined> {
  const rows = await queryDsn<{ value: Buffer; deleted: number }>(
    dsn,
    'SELECT value, deleted FROM kine WHERE name = $1 ORDER BY id DESC LIMIT 1',
    [key],
  ).catch((error) =>
    Promise.reject(
      cannotAdopt(`the database holds no k3s cluster that can be read: ${redact(messageOf(error))}`),
    ),
  );
  return rows.find(({ deleted }) => !deleted)?.value.toString('latin1');
}

/** Undefined if the password is not that of the cluster's servers. */
export async function readBootstrap(dsn: string, password: string): Promise<Bootstrap | undefined> {
  const hash = createHash('sha256').update(password).digest('hex');
  const sealed = await storedValue(dsn, `/bootstrap/${hash.slice(0, 12)}`);
  if (!sealed) return undefined;
  try {
    const [salt = '', encoded = ''] = sealed.split(':');
    const bytes = Buffer.from(encoded, 'base64');
    const key = pbkdf2Sync(password, salt, 4096, 32, 'sha1');
    const cipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, nonceBytes));
    cipher.setAuthTag(bytes.subarray(-tagBytes));
    const plain = Buffer.concat([cipher.update(bytes.subarray(nonceBytes, -tagBytes)), cipher.final()]);
    return bootstrap.parse(JSON.parse(plain.toString()));
  } catch {
    // The parser's own words could quote a key.
    throw cannotAdopt(
      "k3s's bootstrap data in the database is damaged, or in a form that Baton does not know",
    );
  }
}

/** The password of the user `node`. Each line is CSV, and begins with a password and its user. */
export function agentPasswordIn({ PasswdFile }: Bootstrap): string | undefined {
  const [, quoted, plain] = /^(?:"((?:[^"]|"")*)"|([^",\n]+)),node,/m.exec(PasswdFile) ?? [];
  return plain ?? quoted?.replaceAll('""', '"');
}

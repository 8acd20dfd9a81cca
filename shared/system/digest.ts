import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';

const known = new Map<string, string>();

export function digestOf(content: string | Buffer): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}

/** A file's SHA-256. Programs are large, so it is computed again only when the file has changed. */
export async function digestOfFile(path: string): Promise<string> {
  const { dev, ino, size, ctimeNs } = await stat(path, { bigint: true });
  const stamp = [dev, ino, size, ctimeNs].join();
  const cached = known.get(stamp);
  if (cached) return cached;
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  const digest = `sha256:${hash.digest('hex')}`;
  known.set(stamp, digest);
  return digest;
}

import { createHash } from 'node:crypto';
import { open, stat } from 'node:fs/promises';

const known = new Map<string, Promise<string>>();

export function digestOf(content: string | Buffer): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}

/** Reads into one buffer. A stream would allocate tens of megabytes of buffers, which the allocator never gives back. */
async function hashFile(path: string): Promise<string> {
  const [hash, buffer, file] = [createHash('sha256'), Buffer.allocUnsafeSlow(256 * 1024), await open(path)];
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer, 0, buffer.length);
      if (bytesRead === 0) return `sha256:${hash.digest('hex')}`;
      hash.update(buffer.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}

/** A file's SHA-256. Programs are large, so it is computed again only when the file has changed. */
export async function digestOfFile(path: string): Promise<string> {
  const { dev, ino, size, ctimeNs } = await stat(path, { bigint: true });
  const stamp = [dev, ino, size, ctimeNs].join();
  const digest = known.get(stamp) ?? hashFile(path);
  known.set(stamp, digest);
  return digest.catch((error) => {
    known.delete(stamp);
    throw error;
  });
}

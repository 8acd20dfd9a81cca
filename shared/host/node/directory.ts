import { lstatSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { digestOf } from '../../system/digest.ts';
import { BatonError, hasCode, messageOf } from '../../system/errors.ts';
import { makePrivateDir } from '../../system/files.ts';
import { encodeStored, NewerFormat, readStored } from '../../system/stored.ts';
import { discard } from '../removal.ts';
import { startFile } from './bundle.ts';

/** What an earlier call wrote, and so what a later one may replace. */
const receipt = z.object({
  cluster: z.string(),
  node: z.string(),
  digests: z.record(z.string(), z.string()),
});
type Receipt = z.infer<typeof receipt>;
type Owner = Pick<Receipt, 'cluster' | 'node'>;

const receiptFile = 'node-config.json';

function refuse(why: string): never {
  throw new BatonError('NotAllowed', `${why}, so nothing was written: move it away, or give another --out`);
}

export function readReceipt(path: string): Receipt | undefined {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found) return undefined;
  try {
    if (found.isFile()) return readStored(path, receipt.parse);
  } catch (error) {
    if (!hasCode(error, 'DamagedState') || error instanceof NewerFormat) throw error;
  }
  return refuse(`${path} was not written by this command`);
}

function checkReplaceable(dir: string, owner: Owner, names: string[]): void {
  const earlier = readReceipt(join(dir, receiptFile));
  if (earlier && (earlier.cluster !== owner.cluster || earlier.node !== owner.node))
    refuse(`${dir} is for node ${earlier.node} of ${earlier.cluster}`);
  for (const name of names) {
    const path = join(dir, name);
    const found = lstatSync(path, { throwIfNoEntry: false });
    const digest = earlier?.digests[name];
    if (!found || (found.isFile() && digest === digestOf(readFileSync(path)))) continue;
    refuse(`${path} ${digest ? 'has been changed' : 'was not written by this command'}`);
  }
}

/** Writes private files. It replaces only what it wrote for the same node, and nobody has changed since. */
export function writeDirectory(
  out: string,
  owner: Owner,
  files: Record<string, string>,
): { dir: string; written: string[] } {
  const dir = resolve(out);
  const digests = Object.fromEntries(
    Object.entries(files).map(([name, content]) => [name, digestOf(content)]),
  );
  const all = { [receiptFile]: `${encodeStored({ ...owner, digests })}\n`, ...files };
  try {
    makePrivateDir(dir);
    checkReplaceable(dir, owner, Object.keys(files));
    // The receipt goes last and comes first, so that a call that is cut short can be repeated.
    for (const name of Object.keys(all).reverse()) discard(join(dir, name));
    // An exclusive create follows no link that another user has put into a shared directory.
    for (const [name, content] of Object.entries(all))
      writeFileSync(join(dir, name), content, { flag: 'wx', mode: name === startFile ? 0o700 : 0o600 });
  } catch (cause) {
    if (!hasCode(cause, 'EEXIST', 'ENOTDIR', 'ENOENT', 'EACCES', 'EROFS')) throw cause;
    throw new BatonError('BadRequest', `--out: ${dir} is not a directory to write in: ${messageOf(cause)}`, {
      cause,
    });
  }
  return { dir, written: Object.keys(all) };
}

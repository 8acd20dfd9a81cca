// A new replica gets the cluster's manifests, so that they are still kept after a move.

import { existsSync, readdirSync, readFileSync, renameSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as z from 'zod';
import type { Host } from '../../../shared/control-plane/host.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { replaceFile } from '../../../shared/system/files.ts';
import { timestamp } from '../../../shared/system/time.ts';

/** By path. A file that is too large for a message has no `content`, which is in base64. */
export const packedManifests = z.record(
  z.string().refine((path) => !path.split('/').some((part) => ['', '.', '..'].includes(part))),
  z.object({ changedAt: z.number(), content: z.string().optional() }),
);
type Packed = z.infer<typeof packedManifests>;

/** Of compressed bytes. The rest of a parcel must fit into the same message. */
const roomBytes = 256 << 10;

export function packManifests({ layout }: Host, cluster: string): Packed {
  const dir = layout.cluster(cluster, 'manifests');
  const packed: Packed = {};
  let room = roomBytes;
  for (const file of existsSync(dir) ? readdirSync(dir, { recursive: true, encoding: 'utf8' }) : []) {
    const stats = statSync(join(dir, file), { throwIfNoEntry: false });
    if (!stats?.isFile() || /(^|\/)\./.test(file)) continue;
    const content = readFileSync(join(dir, file), 'base64');
    const { length } = gzipSync(content);
    packed[file] = { changedAt: stats.mtimeMs, content: length <= room ? content : undefined };
    if (length <= room) room -= length;
  }
  return packed;
}

/** An older file of this host's is kept under another name. */
export function unpackManifests({ layout }: Host, cluster: string, packed: Packed = {}): void {
  const pathOf = (file: string): string => layout.cluster(cluster, 'manifests', file);
  const missing = Object.keys(packed).find(
    (file) => packed[file]?.content === undefined && !existsSync(pathOf(file)),
  );
  if (missing)
    throw new BatonError(
      'BadSpec',
      `the manifest ${missing} is too large to send: copy it to ${pathOf(missing)} on the new host`,
    );
  for (const [file, { changedAt, content }] of Object.entries(packed)) {
    const path = pathOf(file);
    const own = statSync(path, { throwIfNoEntry: false });
    if (
      content === undefined ||
      (own && (own.mtimeMs >= changedAt || readFileSync(path, 'base64') === content))
    )
      continue;
    if (own) renameSync(path, `${path}.${timestamp(own.mtimeMs)}.old`);
    replaceFile(path, Buffer.from(content, 'base64'));
    // The copy must not pass for a newer file.
    utimesSync(path, new Date(), new Date(changedAt));
  }
}

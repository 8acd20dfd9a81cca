import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makePrivateDir } from '../../system/files.ts';

/** Baton's own notes, what a member makes again at its start, and data that is still being written, such as k3s's volumes. */
const leftOut = /\/slots\/(shared\/data|(a|b|shared)\/(logs|units|k3s\/(data|storage|server\/(tls|cred))))$/;

/** Copies a directory, with `rewrite` applied to each text file and link. */
export function copyTree(from: string, to: string, rewrite: (text: string) => string): void {
  makePrivateDir(to);
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (leftOut.test(source)) continue;
    if (entry.isDirectory()) copyTree(source, target, rewrite);
    if (entry.isSymbolicLink()) symlinkSync(rewrite(readlinkSync(source)), target);
    if (!entry.isFile()) continue;
    const bytes = readFileSync(source);
    writeFileSync(target, isUtf8(bytes) ? rewrite(bytes.toString()) : bytes, { mode: 0o600 });
  }
}

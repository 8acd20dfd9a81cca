import {
  closeSync,
  copyFileSync,
  existsSync,
  openSync,
  readSync,
  renameSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { hasCode } from './errors.ts';
import { makePrivateDir } from './files.ts';
import { redact } from './redact.ts';

const generations = 3;
const largestLogBytes = 16 << 20;

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

function makeRoom(path: string): string {
  for (let age = generations - 1; age >= 1; age--) {
    if (existsSync(`${path}.${age}`)) renameSync(`${path}.${age}`, `${path}.${age + 1}`);
  }
  return `${path}.1`;
}

/** Sets aside a log that nothing has open, so that the file holds the next run alone. */
export function rotate(path: string): void {
  if (sizeOf(path) > 0) renameSync(path, makeRoom(path));
}

/** Makes an empty, private log for a run that is about to start. */
export function beginLog(path: string): void {
  makePrivateDir(dirname(path));
  rotate(path);
  closeSync(openSync(path, 'a', 0o600));
}

export function isLarge(path: string): boolean {
  return sizeOf(path) >= largestLogBytes;
}

/** Rotates a log in use. Its writer keeps the descriptor, so the file is copied and emptied. */
export function rotateIfLarge(path: string): void {
  if (!isLarge(path)) return;
  try {
    copyFileSync(path, makeRoom(path));
  } catch (error) {
    // On a full disk the log is emptied without a copy, since the clusters need the room.
    if (!hasCode(error, 'ENOSPC', 'EDQUOT')) throw error;
  }
  truncateSync(path);
}

/** The last lines of a log, from its last `maxBytes`, with secrets hidden. */
export function tail(path: string, count: number, maxBytes = 64 << 10): string[] {
  const size = sizeOf(path);
  if (size === 0) return [];
  const buffer = Buffer.alloc(Math.min(size, maxBytes));
  const fd = openSync(path, 'r');
  try {
    const length = readSync(fd, buffer, 0, buffer.length, size - buffer.length);
    const lines = redact(buffer.toString('utf8', 0, length)).split('\n');
    // A line that was cut may have lost the part by which a secret is recognised.
    return lines
      .slice(size > maxBytes ? 1 : 0)
      .filter((line) => line.trim() !== '')
      .slice(-count);
  } finally {
    closeSync(fd);
  }
}

/** What a program said before it died, short enough for a report. */
export function lastWords(path: string): string {
  const lines = tail(path, 1000);
  // After a bad flag or a panic, pages of usage or stack follow the line that matters.
  const verdict = lines.findLast((line) =>
    /^(Error|panic|FATAL):|level=fatal|Shutdown request received/.test(line),
  );
  return (verdict ?? lines.slice(-3).join(' | ')).slice(-800) || '(its log is empty)';
}

import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

// The installer defines RELEASE when it bundles.
// biome-ignore lint/correctness/noUndeclaredVariables: install.ts defines it when it bundles the stand-in.
export const { version, programs } = RELEASE;
export const [, minor, patch] = version.match(/\d+/g).map(Number);

export function log(level, message) {
  const time = new Date().toISOString().replace(/\.\d+/, '');
  process.stderr.write(`time="${time}" level=${level} msg=${JSON.stringify(message)}\n`);
}

export function fatal(message) {
  log('fatal', message);
  process.exit(1);
}

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, content, { mode: 0o600 });
}

export function link(path, target) {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  symlinkSync(target, path);
}

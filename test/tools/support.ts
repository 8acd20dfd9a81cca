import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';
import type { BatonError } from '../../shared/system/errors.ts';
import type { Tool, ToolSettings } from '../../shared/tools/index.ts';
import { removeTree } from '../../shared/tools/tree.ts';

export const isRoot = process.geteuid?.() === 0;
export const nobody = { uid: 65534, gid: 65534 };
export const arch = process.arch === 'x64' ? 'amd64' : process.arch;

/** A directory that every user can enter, removed after the test. */
export function tempDir(): string {
  const dir = mkdtempSync(join(tmpdir(), 'baton-tools-'));
  chmodSync(dir, 0o755);
  onTestFinished(() => removeTree(dir));
  return dir;
}

/** The mirror is a closed loopback port, so that a test which fetches by mistake leaves no host. */
export function testSettings(overrides: Partial<ToolSettings> = {}): ToolSettings {
  const cacheDir = join(tempDir(), 'cache');
  return { cacheDir, source: 'releases', mirror: 'http://127.0.0.1:1', ownDirs: [], ...overrides };
}

export const saying = (words: string): string => `#!/bin/sh\necho '${words}'\n`;
export const sha256 = (content: string | Buffer): string =>
  createHash('sha256').update(content).digest('hex');

export function writeProgram(path: string, script: string): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, script, { mode: 0o755 });
  return path;
}

export function tarball(files: Record<string, string>): Buffer {
  const dir = tempDir();
  for (const [path, script] of Object.entries(files)) writeProgram(join(dir, path), script);
  return execFileSync('tar', ['-czf', '-', '-C', dir, ...readdirSync(dir)]);
}

/** What is under `dir`, locks aside, as relative paths. */
export function contentsOf(dir: string): string[] {
  const paths = readdirSync(dir, { recursive: true, encoding: 'utf8' });
  return paths.filter((path) => !path.endsWith('.lock')).sort();
}

/** What another user could not read or enter, or could write to. */
export function wrongModes(dir: string): string[] {
  return ['.', ...readdirSync(dir, { recursive: true, encoding: 'utf8' })].filter((path) => {
    const stats = lstatSync(join(dir, path));
    return !stats.isSymbolicLink() && (stats.mode & 0o7777) !== (stats.mode & 0o100 ? 0o755 : 0o644);
  });
}

export function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

export function refusal(work: Promise<unknown>): Promise<BatonError> {
  return work.then(
    (value) => Promise.reject(new Error(`expected a failure, got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

type Reply = string | Buffer | ((response: ServerResponse) => void);

export interface Mirror {
  url: string;
  files: Map<string, Reply>;
  requests: IncomingMessage[];
}

export async function startMirror(atEnd: (close: () => void) => void = onTestFinished): Promise<Mirror> {
  const files = new Map<string, Reply>();
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const reply = files.get(request.url ?? '');
    if (typeof reply === 'function') reply(response);
    else response.writeHead(reply === undefined ? 404 : 200).end(reply);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => {
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, files, requests };
}

/** Publishes a kine as its makers do, and returns the two paths and the program. */
export function publishKine(mirror: Mirror, tag = 'v0.17.6', says = tag) {
  const release = `/github.com/k3s-io/kine/releases/download/${tag}`;
  const [asset, checksums] = [`${release}/kine-${arch}`, `${release}/sha256sum-${arch}.txt`];
  const program = saying(`kine version ${says} (1a2b3c4)`);
  mirror.files.set(asset, program).set(checksums, `${sha256(program)}  kine-${arch}\n`);
  return { asset, checksums, program };
}

/** Bundles ensure-main.ts where any user can run it. */
export async function bundleEnsure(): Promise<string> {
  const outfile = join(tempDir(), 'ensure.mjs');
  const entryPoints = [fileURLToPath(new URL('ensure-main.ts', import.meta.url))];
  const banner = {
    js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);",
  };
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', banner });
  chmodSync(outfile, 0o644);
  return outfile;
}

export async function ensureInProcess(
  bundle: string,
  name: string,
  options: { env: NodeJS.ProcessEnv; uid?: number; gid?: number },
): Promise<Tool> {
  const { stdout } = await promisify(execFile)(process.execPath, [bundle, name], { ...options, cwd: '/' });
  return JSON.parse(stdout);
}

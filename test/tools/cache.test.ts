import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ensureTool, listTools, type ToolSettings } from '../../shared/tools/index.ts';
import {
  bundleEnsure,
  contentsOf,
  ensureInProcess,
  isRoot,
  nobody,
  publishKine,
  refusal,
  startMirror,
  testSettings,
  writeProgram,
  wrongModes,
} from './support.ts';

const envOf = ({ cacheDir, mirror }: ToolSettings): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  BATON_CACHE_DIR: cacheDir,
  BATON_TOOLS_SOURCE: 'releases',
  BATON_TOOLS_MIRROR: mirror,
});

it('answers from the cache without a request, and without running the program', async () => {
  const mirror = await startMirror();
  publishKine(mirror);
  const settings = testSettings({ mirror: mirror.url });
  const tool = await ensureTool({ name: 'kine' }, settings);
  writeProgram(tool.programs.kine as string, '#!/bin/sh\nexit 1\n');
  mirror.requests.length = 0;
  expect(await ensureTool({ name: 'kine' }, settings)).toEqual(tool);
  expect(mirror.requests).toEqual([]);
});

it('fetches the default version, though another is cached', async () => {
  const mirror = await startMirror();
  publishKine(mirror);
  publishKine(mirror, 'v0.18.0');
  const settings = testSettings({ mirror: mirror.url });
  await ensureTool({ name: 'kine', version: 'v0.18.0' }, settings);
  expect((await ensureTool({ name: 'kine' }, settings)).version).toBe('v0.17.6');
});

it.each([
  ['no manifest', (entry: string) => rmSync(join(entry, 'baton-tool.json'))],
  ['a damaged manifest', (entry: string) => writeFileSync(join(entry, 'baton-tool.json'), '{"vers')],
  ['no program', (entry: string) => rmSync(join(entry, 'bin/kine'))],
])('cleans and installs again an entry with %s', async (_, damage) => {
  const mirror = await startMirror();
  const { program } = publishKine(mirror);
  const settings = testSettings({ mirror: mirror.url });
  await ensureTool({ name: 'kine' }, settings);
  const clean = contentsOf(settings.cacheDir);
  const entry = join(settings.cacheDir, 'kine/v0.17.6');
  for (const path of ['bin/kine', 'stray', '../.v0.17.6.tmp/part']) writeProgram(join(entry, path), 'half');
  damage(entry);

  expect(await listTools(settings)).toEqual([]);
  await ensureTool({ name: 'kine' }, settings);
  expect(readFileSync(join(entry, 'bin/kine'), 'utf8')).toBe(program);
  expect(contentsOf(settings.cacheDir)).toEqual(clean);
});

it('waits for another process that installs the same entry, and may stop waiting', async () => {
  const mirror = await startMirror();
  const { asset, program } = publishKine(mirror);
  const held = new Promise<ServerResponse>((resolve) => mirror.files.set(asset, resolve));
  const settings = testSettings({ mirror: mirror.url });
  const first = ensureInProcess(await bundleEnsure(), 'kine', { env: envOf(settings) });
  const response = await held;

  const controller = new AbortController();
  const reason = new Error('interrupted');
  const impatient = {
    signal: controller.signal,
    onProgress: () => setImmediate(() => controller.abort(reason)),
  };
  expect(await refusal(ensureTool({ name: 'kine' }, settings, impatient))).toBe(reason);

  const onProgress = (line: string): unknown => line.includes('waiting for another') && response.end(program);
  expect(await ensureTool({ name: 'kine' }, settings, { onProgress })).toEqual(await first);
  expect(mirror.requests.filter(({ url }) => url === asset)).toHaveLength(1);
});

it('opens the cache to all readers under umask 077', async () => {
  const mirror = await startMirror();
  publishKine(mirror);
  const settings = testSettings({ mirror: mirror.url });
  const cacheDir = join(settings.cacheDir, 'deeper');
  await ensureInProcess(await bundleEnsure(), 'kine', { env: envOf({ ...settings, cacheDir }) });
  expect(wrongModes(settings.cacheDir)).toEqual([]);
});

it('serves a user who cannot write to the cache, and tells them what to do about a miss', async () => {
  const mirror = await startMirror();
  publishKine(mirror);
  const settings = testSettings({ mirror: mirror.url });
  mkdirSync(settings.cacheDir);
  const tool = await ensureTool({ name: 'kine' }, settings);
  for (const dir of ['kine/v0.17.6', 'kine', '.']) chmodSync(join(settings.cacheDir, dir), 0o555);

  const bundle = await bundleEnsure();
  const reader = { env: envOf(settings), ...(isRoot && nobody) };
  expect(await ensureInProcess(bundle, 'kine', reader)).toEqual(tool);
  await expect(ensureInProcess(bundle, 'etcd', reader)).rejects.toThrow(/EACCES.*Set BATON_CACHE_DIR/);
});

import { createHash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { onPath } from '../../../shared/tools/paths.ts';
import { rootWith } from './root.ts';

export const image = 'localhost/busybox:test';

const busybox = onPath('busybox', process.env);

/** busybox is copied without libraries, and ldd succeeds only on a program that needs some. */
export const missingForImage = () =>
  busybox && execaSync('ldd', [busybox], { reject: false }).failed ? [] : ['a static busybox'];

/**
 * Makes an archive in `dir`, as `docker save` would, and returns its path. The image has busybox and `programs`, which
 * maps paths in the image to this machine's files. `finish` may add to its root. By default the image sleeps.
 */
export async function buildImage(
  dir,
  { names = [image], programs = {}, finish = () => {}, config = { Cmd: ['sleep', '86400'] } } = {},
) {
  await finish(await rootWith(join(dir, 'root'), programs));
  // A program's capabilities are an extended attribute.
  const attributes = ['--xattrs', '--xattrs-include=security.capability'];
  await execa('tar', ['-cf', 'layer.tar', ...attributes, '-C', 'root', '.'], { cwd: dir });

  const digest = createHash('sha256')
    .update(readFileSync(join(dir, 'layer.tar')))
    .digest('hex');
  const files = {
    'config.json': {
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: ['PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin'], ...config },
      rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
    },
    'manifest.json': [{ Config: 'config.json', RepoTags: names, Layers: ['layer.tar'] }],
  };
  for (const [name, data] of Object.entries(files)) writeFileSync(join(dir, name), JSON.stringify(data));
  await execa('tar', ['-cf', 'image.tar', 'layer.tar', ...Object.keys(files)], { cwd: dir });
  for (const part of ['root', 'layer.tar']) rmSync(join(dir, part), { recursive: true });
  return join(dir, 'image.tar');
}

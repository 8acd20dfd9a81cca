import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { discard } from '../../../../shared/host/removal.ts';
import { runToEnd } from '../../../../shared/system/command.ts';

async function librariesOf(program: string): Promise<string[]> {
  // ldd fails on a static program, which needs no library.
  const { stdout } = await execa('ldd', [program], { reject: false });
  return stdout.match(/\/\S+(?= \(0x)/g) ?? [];
}

/**
 * Gives containerd an image of local programs and their libraries. Each program goes into /usr/local/bin, under its
 * key in `programs`. Without a command the image sleeps, which is all that a pod's sandbox has to do.
 */
export async function importImage(
  name: string,
  programs: Record<string, string>,
  signal: AbortSignal,
): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), 'image-'));
  const run = (program: string, ...args: string[]): Promise<string> =>
    runToEnd({ program, args }, 'MemberExited', signal);
  const copy = (from: string, to: string): void => cpSync(from, join(dir, 'root', to), { dereference: true });
  for (const [program, path] of Object.entries(programs)) {
    copy(path, `/usr/local/bin/${program}`);
    for (const library of await librariesOf(path)) copy(library, library);
  }
  // Without this file nft lists "6" for "tcp", and kube-proxy then deletes its own rules as stale.
  mkdirSync(join(dir, 'root/etc'), { recursive: true });
  writeFileSync(join(dir, 'root/etc/protocols'), 'tcp 6\nudp 17\n');
  const [layer, archive] = [join(dir, 'layer.tar'), join(dir, 'image.tar')];
  await run('tar', '-cf', layer, '-C', join(dir, 'root'), '.');

  const digest = createHash('sha256').update(readFileSync(layer)).digest('hex');
  const files = {
    'config.json': {
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: ['PATH=/usr/local/bin'], Cmd: ['sleep', 'infinity'] },
      rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
    },
    'manifest.json': [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }],
  };
  for (const [file, data] of Object.entries(files)) writeFileSync(join(dir, file), JSON.stringify(data));
  await run('tar', '-cf', archive, '-C', dir, 'layer.tar', ...Object.keys(files));
  await run('ctr', '--namespace=k8s.io', 'images', 'import', archive);
  discard(dir);
}

import { copyFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { onPath } from '../../../shared/tools/paths.ts';

/** A root file system with busybox, and the given programs with their libraries. */
export async function rootWith(root, programs) {
  function copy(from, to = from) {
    mkdirSync(dirname(join(root, to)), { recursive: true });
    copyFileSync(from, join(root, to));
  }
  copy(onPath('busybox', process.env), '/bin/busybox');
  for (const name of (await execa('busybox', ['--list'], { lines: true })).stdout)
    if (name !== 'busybox' && !(`/usr/local/bin/${name}` in programs))
      symlinkSync('busybox', join(root, 'bin', name));
  for (const [to, from] of Object.entries(programs)) {
    copy(from, to);
    const { stdout } = await execa('ldd', [from], { reject: false });
    for (const [library] of stdout.matchAll(/\/\S+(?= \(0x)/g)) copy(library);
  }
  for (const dir of ['etc', 'usr/bin', 'tmp']) mkdirSync(join(root, dir), { recursive: true });
  symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
  await execa('chmod', ['1777', join(root, 'tmp')]);
  return root;
}

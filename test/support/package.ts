import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa, execaSync } from 'execa';

export const checkout = fileURLToPath(new URL('../..', import.meta.url));
export const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));

/** The commit of the release before this one. */
const lastRelease = '66ea2f5';
export const whyNoRelease = () =>
  execaSync('git', ['cat-file', '-e', lastRelease], { cwd: checkout, reject: false }).failed &&
  `this clone lacks the commit ${lastRelease}`;

/** For the tests that are offline. */
export const offlineNpm = {
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};

/** Puts into npm's cache what a build from git needs, and what an install needs, which has no lock file. */
export async function cacheDependencies() {
  const cwd = mkdtempSync(join(tmpdir(), 'baton-npm-'));
  const install = () => execa('npm', ['install', '--ignore-scripts'], { cwd });
  try {
    for (const file of ['package.json', 'package-lock.json']) cpSync(join(checkout, file), join(cwd, file));
    await install();
    for (const file of ['node_modules', 'package-lock.json']) rmSync(join(cwd, file), { recursive: true });
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ dependencies: manifest.dependencies }));
    await install();
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** A copy of the sources as they are now. Packing builds anew, which must not disturb the tests that run `dist/`. */
export async function copySources(dir) {
  const { stdout } = await execa('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: checkout,
  });
  for (const file of stdout.split('\0').filter((each) => each && existsSync(join(checkout, each)))) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    cpSync(join(checkout, file), join(dir, file));
  }
  return dir;
}

/** Runs `npm pack` on a fresh copy of the sources, as the given version. Returns the tarball's path. */
export async function pack(dir, version = manifest.version) {
  await copySources(dir);
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ ...manifest, version }));
  await execa('npm', ['pack'], { cwd: dir, env: offlineNpm });
  return join(dir, `baton-${version}.tgz`);
}

/** This build as another release. `faults` has code to run first in an entry point. Returns its command line's path. */
export function anotherRelease(dir, version, faults = {}) {
  cpSync(join(checkout, 'dist'), join(dir, 'dist'), {
    recursive: true,
    filter: (path) => !path.endsWith('.map'),
  });
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ ...manifest, version }));
  for (const [entry, fault] of Object.entries(faults)) {
    const path = join(dir, 'dist', `${entry}.js`);
    writeFileSync(path, `${fault}\n${readFileSync(path, 'utf8').replace(/^#!.*/, '')}`);
  }
  return join(dir, 'dist', 'baton.js');
}

/** Builds the last release from git, and returns its command line's path. */
export async function buildLastRelease(dir) {
  mkdirSync(dir, { recursive: true });
  await execa('git', ['archive', lastRelease], { cwd: checkout, buffer: false }).pipe('tar', [
    '-x',
    '-C',
    dir,
  ]);
  symlinkSync(join(checkout, 'node_modules'), join(dir, 'node_modules'));
  await execa(process.execPath, ['scripts/build.mjs'], { cwd: dir });
  return join(dir, 'dist', 'baton.js');
}

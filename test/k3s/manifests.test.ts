import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  resetManifests,
  setManifestsAside,
  takeManifests,
} from '../../shared/control-plane/distributions/k3s/manifests.ts';
import { Slot } from '../../shared/control-plane/members/slot.ts';
import { Layout } from '../../shared/host/layout.ts';
import { tempDir, writeFile } from '../support/basics.ts';

function contentsOf(dir) {
  const files = readdirSync(dir, { recursive: true }).filter((file) => statSync(join(dir, file)).isFile());
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(dir, file), 'utf8')]));
}

/** A cluster with the given manifests in each slot and in the users' directory. */
function clusterWith(files) {
  const layout = new Layout(tempDir());
  const [a, b] = ['a', 'b'].map((slot) => layout.slot('edge', slot, 'k3s/server/manifests'));
  const dirs = { a, b, users: layout.cluster('edge', 'manifests') };
  for (const [place, texts] of Object.entries(files))
    for (const [file, text] of Object.entries(texts)) writeFile(join(dirs[place], file), text);
  const slot = new Slot({ host: { layout }, record: { name: 'edge' } }, 'b');
  const setAside = () => Object.values(contentsOf(layout.cluster('edge', 'manifests-set-aside'))).sort();
  return { slot, dirs, setAside };
}

test("a takeover deletes only k3s's own manifests", () => {
  const mine = { 'traefik/routes.yaml': 'routes', 'metrics-server/extra.yaml': 'extra', 'app.yaml': 'newer' };
  const packaged = { 'coredns.yaml': 'packaged', 'metrics-server/auth-reader.yaml': 'packaged' };
  const { slot, dirs, setAside } = clusterWith({
    a: { ...mine, ...packaged, 'both.yaml': 'in a' },
    b: { 'both.yaml': 'in b' },
    users: { 'app.yaml': 'older' },
  });
  symlinkSync(dirs.users, join(dirs.a, 'baton-users'));
  for (let times = 0; times < 2; times++) takeManifests(slot);
  expect(contentsOf(dirs.users)).toEqual(mine);
  expect(setAside()).toEqual(['in a', 'older']);
  expect(existsSync(dirs.a)).toBe(false);
});

test('a new slot sets aside what was left in it, and skips the add-ons but not the roles until it takes over', () => {
  const { slot, dirs, setAside } = clusterWith({
    b: { 'stray.yaml': 'stray' },
    users: { 'app.yaml.skip': '' },
  });
  setManifestsAside(slot);
  expect(setAside()).toEqual(['stray']);
  const skips = () => readdirSync(join(dirs.b, 'baton-skips'));
  expect(skips()).toEqual(
    expect.arrayContaining(['app.yaml.skip', 'coredns.yaml.skip', 'auth-reader.yaml.skip']),
  );
  expect(skips()).not.toContain('rolebindings.yaml.skip');
  takeManifests(slot);
  expect(skips()).toEqual([]);
});

test("a restore moves the users' manifests out of the slot, and leaves what a link leads to", () => {
  const { slot, dirs } = clusterWith({ b: { 'app.yaml': 'app', 'coredns.yaml': 'packaged' } });
  const elsewhere = tempDir();
  writeFile(join(elsewhere, 'linked.yaml'), 'linked');
  symlinkSync(elsewhere, join(dirs.b, 'repo'));
  resetManifests(slot);
  expect(readdirSync(dirs.users).sort()).toEqual(['app.yaml', 'repo']);
  expect(contentsOf(elsewhere)).toEqual({ 'linked.yaml': 'linked' });
});

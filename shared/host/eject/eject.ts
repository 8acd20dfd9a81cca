import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { hasOwnEtcd } from '../../contract/cluster.ts';
import { isInside } from '../../control-plane/allowed.ts';
import { unprivileged } from '../../control-plane/stores/account.ts';
import { BatonError } from '../../system/errors.ts';
import { listIfPresent, makePrivateDir, replaceFile } from '../../system/files.ts';
import { shellWord } from '../../system/shell.ts';
import { readHostConfig } from '../config.ts';
import { revocationsOf, stillAccepted } from '../credentials.ts';
import { Layout } from '../layout.ts';
import { storeDirOf } from '../record/store-dirs.ts';
import { type ClusterRecord, isReplicated, slotOf } from '../record.ts';
import { readVaultKeys, vaultFiles, vaultUrl } from '../vault.ts';
import { copyTree } from './files.ts';
import { memberScript, runScript } from './scripts.ts';
import { type PlainUnit, rewriter, unitsOf } from './units.ts';

function unsealCommand(layout: Layout, record: ClusterRecord, vault: PlainUnit, dir: string): string {
  replaceFile(join(dir, 'pki', 'vault-unseal.key'), readVaultKeys(layout, record.name)?.unsealKey ?? '');
  const target = `-address=${vaultUrl(record)} -ca-cert=pki/${vaultFiles.ca}`;
  return `env -i HOME="$PWD" DBUS_SESSION_BUS_ADDRESS=disabled: ${shellWord(vault.program)} write ${target} sys/unseal key=@pki/vault-unseal.key`;
}

async function writeOut(layout: Layout, record: ClusterRecord, dir: string): Promise<PlainUnit[]> {
  const rewrite = rewriter(layout, record, dir);
  const units = unitsOf(layout, record, rewrite);
  for (const part of ['pki', 'manifests', `slots/${record.activeSlot}`, 'slots/shared']) {
    const source = layout.cluster(record.name, part);
    if (existsSync(source)) copyTree(source, join(dir, part), rewrite);
  }
  makePrivateDir(join(dir, 'members'));
  for (const unit of units) {
    if (unit.name === 'postgres') {
      makePrivateDir(join(dir, 'postgres'));
      // The launcher depends on which directories above the data are closed to Postgres's account, so it is worked out again.
      const host = { config: readHostConfig(layout), layout: new Layout(dir) };
      unit.launcher = (
        await unprivileged(host, join(dir, 'postgres'), dirname(dirname(unit.program)))
      )?.launcher;
    }
    writeFileSync(join(dir, 'members', `${unit.name}.sh`), memberScript(unit), { mode: 0o700 });
  }
  const vault = units.find(({ role }) => role === 'vault');
  const data = [storeDirOf(record, 'etcd'), storeDirOf(record, 'postgres'), 'slots/shared/data']
    .filter((part) => existsSync(layout.cluster(record.name, part)))
    .map((part): [string, string] => [layout.cluster(record.name, part), part]);
  writeFileSync(
    join(dir, 'run.sh'),
    runScript(record.name, units, {
      origin: { ...record, path: layout.record(record.name) },
      data,
      unseal: vault && unsealCommand(layout, record, vault, dir),
    }),
    { mode: 0o700 },
  );
  return units;
}

/** Writes what runs a cluster without Baton, and stops nothing. `needs` are the files outside `dir` that its members still use. */
export async function eject(
  layout: Layout,
  record: ClusterRecord,
  out: string,
): Promise<{ dir: string; members: string[]; needs: string[] }> {
  const { name } = record;
  const dir = resolve(out);
  if (record.roll && record.roll.stage !== 'claimed')
    throw new BatonError('Busy', `${name} is in roll ${record.roll.id}: eject it when that has ended`);
  if (slotOf(record).bridged)
    throw new BatonError(
      'Busy',
      `${name} has a bridge to its store, which needs Baton: run \`baton roll ${name}\` first`,
    );
  if (isReplicated(record) && hasOwnEtcd(slotOf(record).spec))
    throw new BatonError(
      'NotAllowed',
      `the members of ${name}'s etcd reach each other through Baton's relay: first apply its file with one name in \`hosts\``,
    );
  if (slotOf(record).spec.network?.tunnel)
    throw new BatonError(
      'NotAllowed',
      `the tunnels of ${name} pass through Baton's relay: first apply its file without \`network.tunnel\``,
    );
  const [revoked] = stillAccepted(revocationsOf(layout, name), slotOf(record));
  if (revoked)
    throw new BatonError(
      'NotAllowed',
      `without Baton's front, ${name} would accept the revoked credentials again, such as ${revoked.id}: first retire their CA with \`baton rotate ${name} ca\``,
    );
  if (listIfPresent(dir).length > 0) throw new BatonError('BadRequest', `--out: ${dir} is not empty`);
  if (isInside(dir, layout.path('clusters')))
    throw new BatonError('BadRequest', `--out: ${dir} would go with the cluster's own files`);

  const units = await writeOut(layout, record, dir);
  const words = units.flatMap(({ program, args }) => [
    program,
    ...args.flatMap((arg) => arg.split('=').filter((part) => part.startsWith(layout.path('/')))),
  ]);
  const needs = [...new Set(words)].filter((path) => !path.startsWith(`${dir}/`));
  return { dir, members: units.map((unit) => unit.name), needs };
}

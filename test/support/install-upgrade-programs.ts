import installPrograms from './install-programs.ts';
import { oldestVersion } from './installation.ts';
import { oldEtcd, programsOf } from './programs.ts';

export default async function installUpgradePrograms() {
  await installPrograms();
  await programsOf('kubernetes', oldestVersion, console.log);
  await programsOf('etcd', oldEtcd, console.log);
  await programsOf('vault', undefined, console.log);
}

// The system tests have no network, so all that they run is fetched first.
import { compose } from './host/docker.ts';
import { kubectlProgram } from './host/kubectl.ts';

import installPrograms from './install-programs.ts';
import { installNatsCli } from './nats.ts';
import { cacheDependencies } from './package.ts';
import { oldEtcd, programsOf, slowBuilds } from './programs.ts';

await installPrograms();
await programsOf('etcd', oldEtcd, console.log);
for (const name of ['vault', ...(process.env.BATON_TEST_SLOW_BUILDS === 'skip' ? [] : slowBuilds)])
  await programsOf(name, undefined, console.log);
for (const each of [kubectlProgram, compose]) await each.install();
await installNatsCli();
await cacheDependencies();

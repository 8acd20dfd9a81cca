// Puts into the cache the programs that the tests with one tag need. Those that are offline could fetch nothing.
import { compose } from '../support/host/docker.ts';
import { kubectlProgram } from '../support/host/kubectl.ts';
import { packagedCoreDns } from '../support/host/node-images.ts';
import { oldestVersion, versions } from '../support/installation.ts';
import { installNatsCli } from '../support/nats.ts';
import { cacheDependencies } from '../support/package.ts';
import { etcdMinors, oldEtcd, oldNats, postgresMajors, programsOf } from '../support/programs.ts';
import { installNatsPy } from '../support/python.ts';
import { supportedVersions, upstreamPrograms } from '../support/upstream.ts';

const install = (name: string, version?: string) => programsOf(name, version, console.log);

async function download(): Promise<void> {
  for (const version of [oldestVersion, ...Object.values(versions)]) await install('kubernetes', version);
  await install('nats-server', oldNats);
  await install('etcd', oldEtcd);
  // Without two majors, the one test that needs them says that it cannot run.
  for (const major of Object.values(postgresMajors))
    await install('postgres', major).catch((error) => console.log(error.message));
  for (const name of ['postgres', 'vault']) await install(name);
  for (const each of [kubectlProgram, packagedCoreDns]) await each.install();
}

async function build(): Promise<void> {
  for (const name of ['kine', 'etcd', 'etcdutl', 'nats-server']) await install(name);
}

const installers = {
  real: () => Promise.all([download(), build()]),
  offline: () => Promise.all([compose.install(), cacheDependencies(), installNatsCli(), installNatsPy()]),
  async 'slow-build'() {
    for (const name of ['external-secrets', 'dumbpipe', 'konnectivity']) await install(name);
    await install('etcd', etcdMinors[2]);
  },
  async upstream() {
    for (const version of supportedVersions) await install('kubernetes', version);
    await install('konnectivity');
    for (const each of upstreamPrograms) await each.install();
  },
};

await installers[process.argv[2]]();

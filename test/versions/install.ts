// The suite has no network, so all that it runs is fetched first.
import { programsOf } from '../support/programs.ts';
import { newestKubectl, supportedVersions } from '../support/upstream.ts';

for (const version of supportedVersions) await programsOf('kubernetes', version, console.log);
for (const name of ['postgres', 'kine', 'etcd', 'etcdutl', 'nats-server'])
  await programsOf(name, undefined, console.log);
await newestKubectl.install();

// The suite has no network, so all that it runs is fetched first.
import { newestTested } from '../../shared/contract/support.ts';
import { programsOf } from '../support/programs.ts';
import { e2eProgram, newestKubectl } from '../support/upstream.ts';

await programsOf('kubernetes', newestTested, console.log);
for (const name of ['etcd', 'etcdutl', 'nats-server']) await programsOf(name, undefined, console.log);
for (const each of [newestKubectl, e2eProgram]) await each.install();

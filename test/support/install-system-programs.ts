// The system tests have no network, so all that they run is fetched first.
import { installKubectl, missingForKubectl } from './host/kubectl.ts';
import installPrograms from './install-programs.ts';
import { installNatsCli } from './nats.ts';
import { programsOf } from './programs.ts';

await installPrograms();
for (const name of ['vault', 'external-secrets', 'dumbpipe']) await programsOf(name, undefined, console.log);
if (missingForKubectl().length === 0) await installKubectl();
await installNatsCli();

import { versions } from './installation.ts';
import { oldNats, postgresMajors, programsOf } from './programs.ts';

export default async function installPrograms() {
  const install = (name, version) => programsOf(name, version, console.log);
  for (const version of Object.values(versions)) await install('kubernetes', version);
  await install('nats-server', oldNats);
  // Without two majors, the one test that needs them says that it was skipped.
  for (const major of Object.values(postgresMajors))
    await install('postgres', major).catch((error) => console.log(error.message));
  for (const name of ['postgres', 'kine', 'etcd', 'etcdutl', 'nats-server']) await install(name);
}

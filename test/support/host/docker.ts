import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { onPath } from '../../../shared/tools/paths.ts';
import { eventually } from '../cluster.ts';
import { programsOf } from '../programs.ts';
import { condaProgram } from './conda.ts';
import { missingForImage } from './image.ts';
import { notOnPath } from './requirements.ts';
import { rootWith } from './root.ts';

export const compose = condaProgram('docker-compose', 'docker-compose');

export const missingForDocker = () => [
  ...notOnPath('dockerd', 'docker', 'iptables'),
  ...missingForImage(),
  ...compose.missing(),
];

/** What the makers' entry point does with these three variables. */
const postgresEntry = `#!/bin/sh
set -e
export PGDATA=/var/lib/postgresql/data
as() { /usr/local/bin/setpriv --reuid=999 --regid=999 --clear-groups "$@"; }
chown 999 $PGDATA && chmod 700 $PGDATA
if [ ! -e $PGDATA/PG_VERSION ]; then
  as initdb --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE" --auth=scram-sha-256 --locale=C
  echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf
  echo "CREATE DATABASE $POSTGRES_DB" | as postgres --single postgres
fi
exec /usr/local/bin/setpriv --reuid=999 --regid=999 --clear-groups postgres -h '*' -k /tmp
`;

/** Stand-ins for the makers' images, which cannot be pulled: the real programs, from this machine's files. */
async function importImages(dir, env) {
  const local = (name, from = onPath(name, process.env)) => ({ [`/usr/local/bin/${name}`]: from });
  async function importAs(name, root, ...changes) {
    const flags = ['ENV PATH=/usr/local/bin:/bin', ...changes].flatMap((change) => ['--change', change]);
    await execa('tar', ['-c', '-C', root, '.'], { buffer: false }).pipe(
      'docker',
      ['import', ...flags, '-', name],
      { env },
    );
  }
  const node = local('node', process.execPath);
  await importAs('node:22-bookworm-slim', await rootWith(join(dir, 'node'), node));
  await importAs(
    'nats:2-alpine',
    await rootWith(join(dir, 'nats'), local('nats-server', (await programsOf('nats-server'))['nats-server'])),
  );

  // Node is here for its libraries' sake.
  const root = await rootWith(join(dir, 'postgres'), {
    ...node,
    ...local('flock'),
    ...local('setpriv'),
    ...local('mkfifo'),
  });
  const prefix = dirname(dirname(realpathSync((await programsOf('postgres', '18')).postgres)));
  // It has its path built in.
  mkdirSync(dirname(join(root, prefix)), { recursive: true });
  await execa('cp', ['-a', prefix, join(root, prefix)]);
  await execa('bash', [
    '-c',
    'cp /lib/*-linux-gnu/lib{rt,dl,pthread,resolv,util}.so.? "$0"/lib/*-linux-gnu/',
    root,
  ]);
  writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\npostgres:x:999:999::/:/bin/sh\n');
  writeFileSync(join(root, 'entry'), postgresEntry, { mode: 0o755 });
  await importAs(
    'postgres:17-bookworm',
    root,
    `ENV PATH=/usr/local/bin:${prefix}/bin:/bin`,
    'ENTRYPOINT ["/entry"]',
  );
}

/** Starts a Docker engine in a test host, with the base images. Returns the variables that lead to it. */
export async function startDocker(host) {
  const socket = join(host.dir, 'docker.sock');
  const env = {
    DOCKER_HOST: `unix://${socket}`,
    DOCKER_CONFIG: join(host.dir, 'docker'),
    DOCKER_BUILDKIT: '0',
  };
  mkdirSync(join(env.DOCKER_CONFIG, 'cli-plugins'), { recursive: true });
  symlinkSync(compose.program, join(env.DOCKER_CONFIG, 'cli-plugins', 'docker-compose'));
  host.daemon('dockerd', 'dockerd', ['--iptables=false', `--host=${env.DOCKER_HOST}`]);
  await eventually(() => execa('docker', ['info'], { env }));
  await importImages(join(host.dir, 'images'), env);
  return env;
}

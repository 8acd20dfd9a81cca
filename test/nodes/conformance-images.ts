import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { onPath } from '../../shared/tools/paths.ts';
import { notOnPath } from '../support/host/requirements.ts';
import { programsOf } from '../support/programs.ts';
import { agnhost, coreDns, e2eProgram, sampleApiserver } from '../support/upstream.ts';
import { selfSigned } from './self-signed.ts';

/** The tools that upstream's tests expect beside agnhost, and the names that they have on this machine. */
const tools = {
  curl: 'curl',
  dig: 'dig',
  getent: 'getent',
  ip: 'ip',
  ss: 'ss',
  nc: 'nc.openbsd',
};

export const missingForConformance = () => notOnPath('openssl', ...Object.values(tools));

const writeIn = (root, files, mode = 0o644) => {
  for (const [path, text] of Object.entries(files)) writeFileSync(join(root, path), text, { mode });
};

/** The tests name these accounts, and this one's membership of a group. */
const accounts = {
  'etc/passwd':
    'root:x:0:0::/root:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n',
  'etc/group':
    'root:x:0:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n',
};

/** The shell of Debian's busybox prefers its own commands to those on PATH, and drops variables with odd names. */
const shell = { '/usr/local/bin/sh': onPath('bash', process.env) };

function agnhostImage(names, Cmd) {
  const programs = { ...shell, '/agnhost': agnhost.program, '/coredns': coreDns.program };
  for (const [name, local] of Object.entries(tools))
    programs[`/usr/local/bin/${name}`] = onPath(local, process.env);
  async function finish(root) {
    for (const name of ['sh', 'bash']) symlinkSync('/usr/local/bin/sh', join(root, 'bin', name));
    writeIn(root, accounts);
    symlinkSync('agnhost', join(root, 'agnhost-2'));
    mkdirSync(join(root, 'uploads'));
    writeIn(root, { 'data.json': '{"image": "nautilus.jpg"}' });
    const { cert, key } = await selfSigned('localhost');
    writeIn(root, { 'localhost.crt': cert, 'localhost.key': key });
  }
  return { names, programs, finish, config: { Entrypoint: ['/agnhost'], Cmd } };
}

const pause = '#!/bin/sh\ntrap "exit 0" TERM INT\nsleep 86400 &\nwait\n';

/** Stand-ins for the images that upstream's tests name, made from this machine's programs. */
export async function conformanceImages() {
  const { stdout: listed } = await execa(e2eProgram.program, ['--list-images'], { lines: true });
  const named = (...names) => listed.filter((image) => names.some((name) => image.includes(`/${name}:`)));
  return [
    agnhostImage(named('agnhost', 'glibc-dns-testing'), ['pause']),
    agnhostImage(named('nautilus', 'kitten'), ['test-webserver']),
    {
      names: named('busybox'),
      programs: shell,
      finish(root) {
        // A test that runs /bin/sh expects the words of busybox's own error.
        symlinkSync('busybox', join(root, 'bin/sh'));
        writeIn(root, accounts);
      },
      config: { Cmd: ['sh'] },
    },
    {
      names: named('pause'),
      finish: (root) => writeIn(root, { pause }, 0o755),
      config: { Entrypoint: ['/pause'], User: '65535:65535' },
    },
    {
      names: named('nonewprivs'),
      programs: { '/agnhost': agnhost.program },
      // It prints its effective user, which is root only if the container may gain privileges.
      finish: (root) => chmodSync(join(root, 'agnhost'), 0o4755),
      config: { Cmd: ['/agnhost', 'nonewprivs'] },
    },
    // The tests ask no more of nginx than that it runs and serves a page.
    {
      names: named('nginx'),
      finish: (root) => writeIn(root, { 'index.html': 'Welcome\n' }),
      config: { Cmd: ['sh', '-c', 'trap "exit 0" TERM; httpd -f -h / & wait'] },
    },
    { names: named('etcd'), programs: { '/usr/local/bin/etcd': (await programsOf('etcd')).etcd } },
    {
      names: named('sample-apiserver'),
      programs: { '/sample-apiserver': sampleApiserver.program },
      config: { Entrypoint: ['/sample-apiserver'] },
    },
  ];
}

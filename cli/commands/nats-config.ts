import { join } from 'node:path';
import { Option } from 'commander';
import { directoryOf } from '../../shared/bus/role-names.ts';
import { type NatsConfigOptions, writeNatsConfig } from '../../shared/host/install/nats-config.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(options: JsonOption & NatsConfigOptions): Promise<void> {
  const { out, url, roles, revoked } = await writeNatsConfig(options);
  print(options, { dir: out, url, logins: roles.map(directoryOf), revoked }, () =>
    table([
      [join(out, 'server'), 'copy to the server, and run `nats-server -c nats.conf` in it'],
      ...roles.map((role) => [
        join(out, directoryOf(role)),
        role.kind === 'host' || role.kind === 'scheduler'
          ? 'copy to nats-login/ in its state directory, and run `baton up`'
          : 'name it in BATON_NATS_LOGIN',
      ]),
      ...revoked.map((name) => [join(out, name), 'was not named this time, and will be locked out']),
    ]),
  );
}

export const verb: Verb = {
  summary: 'write a NATS server config with TLS, and a login for each role',
  description:
    'Writes the config for a NATS server that several machines share, with TLS, and a directory with a login for the scheduler, each host and each person. Name everyone in each run: a login that is left out is locked out.',
  flags: [
    new Option('--url <url>', 'How clients reach the server, as tls://HOST:PORT.').makeOptionMandatory(),
    new Option(
      '-o, --out <dir>',
      'Where to write. A later run keeps the keys that are there.',
    ).makeOptionMandatory(),
    new Option('--host <name...>', 'The hosts. Each may hear and answer its own commands, and nothing else.'),
    new Option(
      '--operator <name...>',
      'Who may do anything. NAME=a,b limits a login to those clusters. By default there is one operator, admin.',
    ),
    new Option(
      '--roller <name...>',
      'Who may plan, roll, roll back and back up, but not apply, delete or restore.',
    ),
    new Option('--reader <name...>', 'Who may only look. By default there is one reader, viewer.'),
    new Option('--store-dir <dir>', "JetStream's directory on the server.").default('data'),
    new Option('--no-sync', 'Leave out the setting sync_interval, which nats-server 2.9 lacks.'),
    json,
  ],
  examples: ['--url tls://nats.example:4222 --host north south --out ./logins'],
  run,
};

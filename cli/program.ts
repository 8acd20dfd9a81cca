import { Argument, Command, Option } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { serviceNames } from '../shared/contract/subjects.ts';
import { addExamples } from './terminal/examples.ts';
import { refuseRepeats } from './terminal/repeats.ts';
import { addBackupVerbs, addFleetVerbs, addRollVerbs } from './terminal/roll-flags.ts';
import { canary, force, json, now, type Verb, verb } from './terminal/verb.ts';

function addHostVerbs(host: Command): void {
  const looks = (...args: [string, string, Verb]): Command =>
    verb(host, ...args)
      .option(
        '--account <name>',
        "the account that runs Baton (default: the state directory's; for root, baton)",
      )
      .option(...json);
  const changes = (...args: [string, string, Verb]): Command =>
    looks(...args).option('--wait <duration>', 'how long to wait for running rolls', '1h');

  changes(
    'install',
    'install this release, and start it now and at every boot',
    () => import('../shared/host/install/install.ts'),
  )
    .option(
      '--login <dir>',
      "a host's or the scheduler's login from nats-config (default: run NATS and all services here)",
    )
    .addOption(
      new Option('--role <role>', 'for the NATS that NATS_URL names: what runs here').choices([
        'host',
        'scheduler',
      ]),
    )
    .addOption(
      new Option('--runner <runner>', 'what runs it (default: systemd, if it runs)').choices([
        'systemd',
        'process',
      ]),
    );
  changes(
    'upgrade',
    'change to this release, failing no request',
    () => import('../shared/host/install/upgrade.ts'),
  );
  changes('rollback', 'go back to the previous release', () => import('../shared/host/install/rollback.ts'));
  changes('gc', 'remove the releases and programs that nothing uses', () => import('./commands/host/gc.ts'));
  looks(
    'uninstall',
    'remove the install, once the host has no cluster',
    () => import('../shared/host/install/uninstall.ts'),
  );
  looks('status', 'show the install and its releases', () => import('./commands/host/status.ts'));
  verb(
    host,
    'check',
    "exit 0 if this release can read the host's state",
    () => import('../shared/host/install/check.ts'),
  );
}

export function program(): Command {
  const baton = new Command('baton')
    .description('Upgrades Kubernetes control planes without one failed request.')
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride();

  baton.commandsGroup('First steps:');
  verb(
    baton,
    'demo',
    'roll a real control plane under load, in a temporary state directory',
    () => import('./commands/demo/demo.ts'),
  )
    .option('--from <version>', 'the version to start with; by default the minor before --to')
    .option('--to <version>', 'the version to roll to; by default the newest that needs no long build')
    .option('--front <kind>', 'terminate or passthrough; by default that of a new cluster')
    .option(...json);

  verb(
    baton,
    'completion',
    'print the script that completes commands, flags and clusters',
    () => import('./commands/completion.ts'),
  )
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .argument('[words...]', 'for that script: the command line so far');

  baton.commandsGroup('Hosts:');
  const tools = baton.command('tools').description('the programs that Baton runs');
  verb(
    tools,
    'install [programs...]',
    'fetch programs, each NAME or NAME@VERSION (default: all that the demo needs)',
    () => import('./commands/tools/install.ts'),
  ).option(...json);
  verb(tools, 'list', 'list the programs that are at hand', () => import('./commands/tools/list.ts')).option(
    ...json,
  );

  verb(
    baton,
    'up',
    'start NATS and the five services, or those of them that are not running',
    () => import('./commands/up.ts'),
  )
    .option('-d, --detach', 'return when all of them answer')
    .option('--no-restart', 'do not start one again when it dies')
    .option(...json);
  verb(
    baton,
    'down',
    'stop the services, their clusters and NATS, and keep all data',
    () => import('./commands/down.ts'),
  ).option(...json);
  verb(baton, 'service', 'run one service in the foreground', () => import('./commands/service.ts'))
    .addArgument(new Argument('<name>').choices(serviceNames))
    .option('--probe', 'do not run it: exit 0 if it answers on NATS');
  addHostVerbs(baton.command('host').description("Baton's own install on this machine"));
  verb(baton, 'env', "print the operator's NATS login, for eval", () => import('./commands/env.ts')).option(
    ...json,
  );

  verb(
    baton,
    'vault-env <name>',
    "print the address and root token of a cluster's vault, on its host",
    () => import('./commands/vault-env.ts'),
  ).option(...json);
  verb(
    baton,
    'doctor',
    'check this host and its NATS, and say what to do about each finding',
    () => import('../shared/host/doctor/examine.ts'),
  ).option(...json);
  verb(
    baton,
    'nats-config',
    'write a NATS server config with TLS, and a login for each role',
    () => import('../shared/host/install/nats-config.ts'),
  )
    .requiredOption('--url <url>', 'how clients reach the server, as tls://HOST:PORT')
    .requiredOption('-o, --out <dir>', 'where to write; a later run keeps the keys that are there')
    .option('--host <name...>', 'the hosts')
    .option(
      '--operator <name...>',
      'who may do anything; NAME=a,b limits one to those clusters (default: admin)',
    )
    .option('--roller <name...>', 'who may roll, but not apply or delete')
    .option('--reader <name...>', 'who may only look (default: viewer)')
    .option('--store-dir <dir>', "JetStream's directory on the server", 'data')
    .option('--no-sync', 'leave out sync_interval, which nats-server 2.9 lacks')
    .option(...json);
  verb(
    baton,
    'hosts',
    'list the hosts, keep new clusters from one, or forget one that is gone',
    () => import('./commands/hosts.ts'),
  )
    .addArgument(new Argument('[action]').choices(['cordon', 'uncordon', 'forget']))
    .argument('[host]')
    .option(...json);

  baton.commandsGroup('Clusters:');
  verb(baton, 'apply', 'create a cluster, or change it by a roll', () => import('./commands/apply.ts'))
    .requiredOption(
      '-f, --file <file>',
      'a cluster file, YAML or JSON; - for standard input; repeat it for several',
      (file, earlier: string[] = []) => [...earlier, file],
    )
    .option('--diff', 'show what would change, or why it would be refused, and change nothing')
    .option(...canary)
    .option('--allow-downgrade', 'allow a lower version than the one that serves')
    .option('--repair', 'roll although the cluster does not answer')
    .option(...force)
    .option(...now)
    .option(...json);
  verb(
    baton,
    'adopt <name>',
    'take over a control plane that runs on this host',
    () => import('./commands/adopt.ts'),
  )
    .option('--pid <pid>', 'the kube-apiserver, if several run here')
    .option('-f, --file <file>', 'for k3s: a cluster file that names its DSN and token')
    .option(
      '--stop-command <command>',
      'a shell command that stops the old control plane (default: wait for you to)',
    )
    .option('--dry-run', 'show what would be done, and change nothing')
    .option('-y, --yes', 'do not ask')
    .option(...json);
  verb(
    baton,
    'eject <name>',
    'write the commands and files that run a cluster without Baton',
    () => import('../shared/host/eject/eject.ts'),
  )
    .requiredOption('-o, --out <dir>', 'an empty directory')
    .option(...json);
  verb(baton, 'get <name>', 'print the spec that serves', () => import('./commands/get.ts')).option(...json);
  verb(baton, 'delete <name>', 'stop a cluster', () => import('./commands/delete.ts'))
    .option('--purge', 'also remove its data, keys and backups (never a database of your own)')
    .option('--host <name>', 'with --purge: remove only what this host stores under that name')
    .option('-y, --yes', 'do not ask before a purge')
    .option(...json);
  verb(
    baton,
    'kubeconfig <name>',
    "print an admin kubeconfig, on the cluster's host",
    () => import('./commands/kubeconfig.ts'),
  )
    .option('--preview', "for a paused roll's new slot")
    .option(...json);
  verb(
    baton,
    'node-config <name> <node>',
    "give what a kubelet needs to join, on the cluster's host",
    () => import('./commands/node-config.ts'),
  )
    .option('-o, --out <dir>', 'write the files into this directory')
    .option('--address <address...>', "the node's addresses and names, for its serving certificate")
    .option(...json);

  baton.commandsGroup('Rolls:');
  addRollVerbs(baton);
  addFleetVerbs(baton.command('fleet').description('roll many clusters, in waves'));

  baton.commandsGroup('Backups:');
  addBackupVerbs(baton);

  baton.commandsGroup('Looking:');

  verb(
    baton,
    'status [name]',
    'show one cluster, or all clusters and services',
    () => import('./commands/status.ts'),
  ).option(...json);
  verb(
    baton,
    'reports [name]',
    'list past reports, oldest first',
    () => import('./commands/reports.ts'),
  ).option(...json);
  verb(
    baton,
    'watch [name]',
    "follow rolls' events and reports as they come",
    () => import('./commands/watch.ts'),
  ).option('--json', 'print a line of JSON for each event');
  verb(baton, 'logs <name>', "print the end of its members' logs", () => import('./commands/logs.ts'))
    .option('--member <program>', 'one member, such as kube-apiserver')
    .option('--slot <slot>', 'a or b (default: the active one)')
    .option('-n, --lines <count>', 'how many lines of each', '50')
    .option(...json);
  verb(
    baton,
    'dashboard',
    'serve a live web page of the clusters and their rolls',
    () => import('./commands/dashboard.ts'),
  )
    .option('--port <port>', 'where to listen (default: a free port)')
    .option('--bind-address <address>', 'the address to listen on', '127.0.0.1')
    .option(
      '--allow-host <name...>',
      'names that the page may be reached under, besides localhost and addresses',
    )
    .option(...json);
  baton.helpCommand('help [command]', 'show the help of a command');

  addExamples(baton);
  refuseRepeats(baton);
  return baton;
}

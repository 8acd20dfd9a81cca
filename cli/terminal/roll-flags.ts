import type { Command } from 'commander';
import { canary, force, json, now, verb } from './verb.ts';

const to = ['--to <version>', 'the version to roll to (default: the same programs)'] as const;
const watch = ['--watch <duration>', 'how long to watch leases and nodes afterwards (default: 60s)'] as const;
const idleBound = [
  '--idle-bound <duration>',
  'how long to wait for working pods; 0s does not wait (default: 30m)',
] as const;
const kine = ['--kine <path>', "the kine program, on the cluster's host"] as const;
const reason = ['--reason <text>', 'why, for the report'] as const;
const local = ['--local', "on the cluster's host, without NATS"] as const;

const reversible = (command: Command): Command =>
  command
    .option('--reversible', 'emulate the old minor, so that a rollback can return to it')
    .option('--no-reversible', 'do not, although the cluster file says so');

const target = (command: Command): Command =>
  reversible(command.option(...to))
    .option('--across-minors', 'cross several minors, one at a time')
    .option('--via <version...>', 'the versions on the way (default: the newest that the host has)')
    .option(...kine)
    .option('--k3s <path>', "the k3s program, on the cluster's host");

const care = (command: Command): Command =>
  command
    .option(...force)
    .option(...now)
    .option('--pause', 'stop with the new slot proven, until promote or abort')
    .option('--pause-bound <duration>', 'how long a pause may last (default: 30m)')
    .option(...canary)
    .option('--canary-for <duration>', 'for how long (default: 30s)')
    .option('--soak <duration>', 'watch the new slot, and roll back if it goes bad')
    .option(...idleBound);

const request = (command: Command): Command =>
  command
    .option('--id <id>', "the roll's id; the same request again, or the id alone, attaches to that roll")
    .option(...watch)
    .option('--repair', 'go ahead of the queue, and do not need the cluster to answer')
    .option('--expect-version <version>', 'refuse unless the cluster runs this version')
    .option('--expires-at <time>', 'refuse unless the roll starts before this RFC 3339 time')
    .option(...reason)
    .option('--requested-by <who>', 'who asks, for the report (default: your user name)')
    .option('--requested-at <time>', 'when it was asked for, for the report (default: now)')
    .option(...json);

export function addRollVerbs(baton: Command): void {
  care(
    target(
      verb(
        baton,
        'plan <name>',
        'show what a roll would do, and how its checks stand',
        () => import('../commands/plan.ts'),
      ),
    ),
  )
    .option('--rollback', 'plan a rollback')
    .option('--finalize', 'plan the end of an emulation')
    .option(...json);
  reversible(
    verb(
      baton,
      'rehearse <name>',
      'start the target on a private copy of the data, and compare',
      () => import('../commands/rehearse.ts'),
    ).option(...to),
  )
    .option('--finalize', 'rehearse the end of an emulation')
    .option('--from <backup>', 'instead, prove that this backup restores')
    .option('--key-file <path>', 'on the host: the age key that opens the backup')
    .option(...kine)
    .option(...json);
  request(
    care(
      target(
        verb(
          baton,
          'roll <name>',
          'roll a cluster, and show its progress and its report',
          () => import('../commands/roll.ts'),
        ),
      ),
    ),
  )
    .option('--dumbpipe <path>', "the dumbpipe program, on the cluster's host")
    .option('--kind <kind>', 'cluster or link (default: link with --service, else cluster)')
    .option('--service <link>', 'the link to roll');
  const which = ['--id <id>', 'the roll (default: the one under way)'] as const;
  verb(
    baton,
    'promote <name>',
    'let a paused, soaking or waiting roll go on',
    () => import('../commands/promote.ts'),
  )
    .option(...which)
    .option(...json);
  verb(
    baton,
    'abort <name>',
    'call off a roll that has not switched yet, or is soaking',
    () => import('../commands/abort.ts'),
  )
    .alias('cancel')
    .option(...which)
    .option(...json);
  request(
    verb(
      baton,
      'rollback <name>',
      'return to the previous programs and settings',
      () => import('../commands/rollback.ts'),
    ).option(...local),
  );
  request(
    care(
      verb(
        baton,
        'finalize <name>',
        "end a reversible upgrade's emulation, by a roll",
        () => import('../commands/finalize.ts'),
      ),
    ),
  );
}

export function addBackupVerbs(baton: Command): void {
  const revival = (command: Command): Command =>
    command
      .option('--key-file <path>', 'on the host: the age key of an encrypted backup')
      .option('--host <name>', 'the host to bring it up on')
      .option('--to <version>', 'on a new host: the version, if not the one last known')
      .option('--dsn-file <path>', "on a new host: the file with your Postgres's URL")
      .option('--port <port>', "on a new host: the front's port")
      .option('--bind-address <address>', 'on a new host: where the front listens')
      .option('--advertise-address <address>', 'on a new host: the address for nodes and pods')
      .option(...local)
      .option(...json);
  verb(
    baton,
    'backup <name>',
    "back up a cluster's data, keys and settings",
    () => import('../commands/backup.ts'),
  )
    .option(...local)
    .option(...json);
  verb(
    baton,
    'backups <name>',
    'list the backups on its host, oldest first',
    () => import('../commands/backups.ts'),
  )
    .option(...local)
    .option(...json);
  revival(
    verb(
      baton,
      'restore <name>',
      "save a cluster's present state, and replace it with a backup's",
      () => import('../commands/restore.ts'),
    )
      .option('--from <backup>', 'its name, or its directory on the host (default: the newest)')
      .option('--force', 'go on although the present state cannot be dumped, or something else writes to it')
      .option('--abandon-newer', "go on although the cluster's old host has newer data than the backup")
      .option('-y, --yes', 'do not ask'),
  );
  revival(
    verb(
      baton,
      'recover <name>',
      "bring up a dead host's cluster on another, on your live Postgres",
      () => import('../commands/recover.ts'),
    )
      .requiredOption('--from <backup>', 'for its keys and settings: a directory on the new host')
      .option('--force', 'go on although something still writes to the database'),
  );
}

export function addFleetVerbs(fleet: Command): void {
  reversible(
    verb(
      fleet,
      'roll',
      'roll the clusters that a selector matches: a canary, then waves',
      () => import('../commands/fleet/roll.ts'),
    )
      .requiredOption('-l, --selector <labels>', 'such as env=prod,tier!=edge')
      .requiredOption('--to <version...>', 'one for each minor and distribution, as v1.37.3 or 1.36=v1.37.3')
      .option('--allow-minor', 'let a cluster go to the next minor')
      .option('--canary <count>', 'how many go first (default: 1)')
      .option('--wave-size <count>', 'how many are in each later wave (default: 5)')
      .option('--max-parallel <count>', 'how many roll at once (default: 5)')
      .option('--max-per-host <count>', 'how many roll at once on one host (default: 1)')
      .option('--soak <duration>', 'how long a wave must stay Ready before the next (default: 1m)')
      .option('--failure-budget <count>', 'how many may fail before the fleet halts (default: 0)')
      .option('--roll-soak <duration>', "each roll's own soak, which rolls a bad cluster back")
      .option(...idleBound)
      .option(...watch)
      .option(...force)
      .option(...now),
  )
    .option('--id <id>', "the fleet roll's id; the same request again attaches to it")
    .option(...reason)
    .option('--dry-run', 'show the waves, and start nothing')
    .option('-d, --detach', 'return once it has been stored')
    .option(...json);
  verb(
    fleet,
    'status [id]',
    'show one fleet roll, or all that are under way',
    () => import('../commands/fleet/status.ts'),
  ).option(...json);
  const actions = {
    pause: 'start no more rolls for now',
    resume: 'go on after a pause',
    cancel: 'end it, and call off the rolls that have not switched',
  };
  for (const [action, summary] of Object.entries(actions))
    verb(fleet, `${action} <id>`, summary, () => import('../commands/fleet/steer.ts')).option(...json);
}

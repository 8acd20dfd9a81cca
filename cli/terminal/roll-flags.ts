// The flags that several verbs share.
import { Option } from 'commander';
import { json, local } from './verb.ts';

export const toFlag = new Option(
  '--to <version>',
  'The version to roll to: any patch of the same minor or of the next. A minor such as 1.36 means its newest patch. By default the cluster keeps its programs.',
);
export const watchFlag = new Option(
  '--watch <duration>',
  'How long to watch leases and nodes after the switch. With no nodes, the watch ends once every lease has moved. The default is 60s.',
);
export const idleBoundFlag = new Option(
  '--idle-bound <duration>',
  'How long to wait for working pods to finish before the roll goes on anyway. 0s does not wait. The default is 30m.',
);
export const kineFlag = new Option(
  '--kine <path>',
  "The kine program to use: a path on the cluster's host, in a directory that the host allows.",
);
export const reasonFlag = new Option('--reason <text>', 'Why you ask for this. It is copied to the report.');
export const forceFlag = new Option(
  '--force',
  'Go on although an advisory check objects. The report lists the check. A blocking check and the proof of the new slot still apply.',
);
export const nowFlag = new Option(
  '--now',
  'Wait neither for a maintenance window nor for working pods. The roll keeps its place in the queue.',
);
export const canaryFlag = new Option(
  '--canary <share>',
  'Before the switch, send this share of the requests to the new slot, such as 10%.',
);
export const whichFlag = new Option(
  '--id <id>',
  'The roll that is meant. By default it is the one under way.',
);

export const reversibleFlags = [
  new Option(
    '--reversible',
    'Have a new minor emulate the old one, so that `baton rollback` can return to it until you run `baton finalize`.',
  ),
  new Option(
    '--no-reversible',
    'Do not emulate the old minor, although the cluster file says `reversible: true`.',
  ),
];

export const targetFlags = [
  toFlag,
  ...reversibleFlags,
  new Option(
    '--across-minors',
    'Cross several minors. Each minor is a roll of its own, with its checks, backup, pause and soak.',
  ),
  new Option(
    '--via <version...>',
    'The versions to pass through on the way. By default they are the newest patches that the host has.',
  ),
  kineFlag,
  new Option(
    '--k3s <path>',
    "The k3s program to use: a path on the cluster's host, in a directory that the host allows.",
  ),
];

export const careFlags = [
  forceFlag,
  nowFlag,
  new Option('--pause', 'Stop once the new slot is proven, and wait for `baton promote` or `baton abort`.'),
  new Option(
    '--pause-bound <duration>',
    'How long a pause may last before the roll aborts by itself. The default is 30m.',
  ),
  canaryFlag,
  new Option('--canary-for <duration>', 'How long the canary lasts. The default is 30s.'),
  new Option(
    '--soak <duration>',
    'Watch the new slot for this long after the switch, and roll back if it goes bad.',
  ),
  idleBoundFlag,
];

export const requestFlags = [
  new Option(
    '--id <id>',
    "The roll's id. The same request again, or the id alone, follows that roll and starts no second one. Any other request with that id is refused.",
  ),
  watchFlag,
  new Option(
    '--repair',
    'Go ahead of the queue, and skip all that needs the old slot to answer. This is for a cluster that is broken.',
  ),
  new Option(
    '--expect-version <version>',
    'Refuse unless the cluster runs this version when the roll starts.',
  ),
  new Option(
    '--expires-at <time>',
    'Refuse unless the roll starts before this time, written as in RFC 3339.',
  ),
  reasonFlag,
  new Option('--requested-by <who>', 'Who asks, for the report. By default it is your user name.'),
  new Option('--requested-at <time>', 'When it was asked for, for the report. By default it is now.'),
  json,
];

export const revivalFlags = [
  new Option('--key-file <path>', 'The age key that opens an encrypted backup: a path on the host.'),
  new Option('--host <name>', 'The host to bring the cluster up on.'),
  new Option(
    '--to <version>',
    'On a new host: the version to run, or a minor for its newest patch, if it is not the one last known.',
  ),
  new Option(
    '--dsn-file <path>',
    "On a new host: the file that holds your Postgres's URL, in place of the backup's.",
  ),
  new Option('--port <port>', "On a new host: the front's port, in place of the backup's."),
  new Option(
    '--bind-address <address>',
    "On a new host: the address that the front listens on, in place of the backup's.",
  ),
  new Option(
    '--advertise-address <address>',
    "On a new host: the address that nodes and pods use, in place of the backup's.",
  ),
  local,
  json,
];

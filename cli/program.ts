import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { BatonError } from '../shared/system/errors.ts';
import { refuseRepeats } from './terminal/repeats.ts';
import type { Verb } from './terminal/verb.ts';

type Load = () => Promise<{ verb: Verb }>;
type Verbs = Record<string, Load | { summary: string; verbs: Verbs }>;

/** Every verb, under its heading in the help. */
const sections: Record<string, Verbs> = {
  'First steps:': {
    demo: () => import('./commands/demo/demo.ts'),
    completion: () => import('./commands/completion.ts'),
  },
  'Hosts:': {
    tools: {
      summary: 'the programs that Baton runs',
      verbs: {
        install: () => import('./commands/tools/install.ts'),
        list: () => import('./commands/tools/list.ts'),
      },
    },
    up: () => import('./commands/up.ts'),
    down: () => import('./commands/down.ts'),
    service: () => import('./commands/service.ts'),
    host: {
      summary: "Baton's own install on this machine",
      verbs: {
        install: () => import('./commands/host/install.ts'),
        upgrade: () => import('./commands/host/upgrade.ts'),
        rollback: () => import('./commands/host/rollback.ts'),
        gc: () => import('./commands/host/gc.ts'),
        uninstall: () => import('./commands/host/uninstall.ts'),
        status: () => import('./commands/host/status.ts'),
        check: () => import('./commands/host/check.ts'),
      },
    },
    env: () => import('./commands/env.ts'),
    'vault-env': () => import('./commands/vault-env.ts'),
    doctor: () => import('./commands/doctor.ts'),
    'nats-config': () => import('./commands/nats-config.ts'),
    hosts: () => import('./commands/hosts.ts'),
  },
  'Clusters:': {
    apply: () => import('./commands/apply/apply.ts'),
    adopt: () => import('./commands/adopt.ts'),
    eject: () => import('./commands/eject.ts'),
    move: () => import('./commands/move.ts'),
    get: () => import('./commands/get.ts'),
    delete: () => import('./commands/delete.ts'),
  },
  'Credentials:': {
    kubeconfig: () => import('./commands/kubeconfig.ts'),
    'join-token': () => import('./commands/join-token.ts'),
    'node-config': () => import('./commands/node-config.ts'),
    credentials: () => import('./commands/credentials.ts'),
    revoke: () => import('./commands/revoke.ts'),
    rotate: () => import('./commands/rotate.ts'),
  },
  'Rolls:': {
    versions: () => import('./commands/versions.ts'),
    plan: () => import('./commands/plan.ts'),
    rehearse: () => import('./commands/rehearse.ts'),
    roll: () => import('./commands/roll.ts'),
    promote: () => import('./commands/promote.ts'),
    abort: () => import('./commands/abort.ts'),
    rollback: () => import('./commands/rollback.ts'),
    finalize: () => import('./commands/finalize.ts'),
    fleet: {
      summary: 'roll many clusters, in waves',
      verbs: {
        roll: () => import('./commands/fleet/roll.ts'),
        status: () => import('./commands/fleet/status.ts'),
        pause: () => import('./commands/fleet/pause.ts'),
        resume: () => import('./commands/fleet/resume.ts'),
        cancel: () => import('./commands/fleet/cancel.ts'),
      },
    },
    channel: {
      summary: 'the patches that clusters take by themselves',
      verbs: {
        status: () => import('./commands/channel/status.ts'),
        halt: () => import('./commands/channel/halt.ts'),
        resume: () => import('./commands/channel/resume.ts'),
      },
    },
  },
  'Backups:': {
    backup: () => import('./commands/backup.ts'),
    backups: () => import('./commands/backups.ts'),
    restore: () => import('./commands/restore.ts'),
    recover: () => import('./commands/recover.ts'),
    rebuild: () => import('./commands/rebuild.ts'),
  },
  'Looking:': {
    status: () => import('./commands/status.ts'),
    reports: () => import('./commands/reports.ts'),
    watch: () => import('./commands/watch.ts'),
    logs: () => import('./commands/logs.ts'),
    dashboard: () => import('./commands/dashboard.ts'),
  },
};

const aliases: Record<string, string[]> = { abort: ['cancel'] };

async function withHint(error: unknown, name: unknown): Promise<never> {
  if (!(error instanceof BatonError) || error.code !== 'UnknownCluster') throw error;
  const { clusterHint, knownClusters } = await import('./terminal/cluster-names.ts');
  const hint = clusterHint(name, await knownClusters());
  throw hint ? new BatonError(error.code, `${error.message} (${hint})`, { cause: error }) : error;
}

function define(command: Command, verb: Verb, call: string): void {
  for (const argument of verb.arguments ?? []) command.addArgument(argument);
  for (const flag of verb.flags ?? []) command.addOption(flag);
  const examples = verb.examples.map((rest) => `  ${call} ${rest}`.trimEnd());
  command
    .summary(verb.summary)
    .description(verb.description)
    .addHelpText('after', `\nExamples:\n${examples.join('\n')}`)
    .action((...args) => verb.run(...(args as never[])).catch((error) => withHint(error, args[0])));
  refuseRepeats(command);
}

/** A command that has its name, and gets the rest when its file is loaded. */
interface Stub {
  isCalledBy: (words: string[]) => boolean;
  load: () => Promise<void>;
}

/** `path` has the parent's names at each level below `baton`. */
function addStubs(parent: Command, verbs: Verbs, path: string[][] = []): Stub[] {
  return Object.entries(verbs).flatMap(([name, entry]) => {
    const command = parent.command(name).aliases(aliases[name] ?? []);
    const own = [...path, [name, ...command.aliases()]];
    if ('verbs' in entry) return addStubs(command.description(entry.summary), entry.verbs, own);
    const call = ['baton', ...own.map(([first]) => first)].join(' ');
    return {
      isCalledBy: (words) => own.every((names, at) => names.includes(words[at] ?? '')),
      load: async () => define(command, (await entry()).verb, call),
    };
  });
}

/** A command or a service loads only its own code. Any other line ends in a help text, which needs every verb. */
function neededFor(words: string[], stubs: Stub[]): Stub[] {
  if (words[0] === '--version' || words[0] === '-V') return [];
  // `baton completion SHELL -- WORDS` also needs the flags of the verb that is being completed.
  const lines = words[0] === 'completion' ? [words, words.slice(3)] : [words];
  const called = stubs.filter(({ isCalledBy }) => lines.some(isCalledBy));
  return called.length > 0 ? called : stubs;
}

/** The program that can parse these words, which follow `baton` on a command line. Without words, it has every verb. */
export async function program(words: string[] = []): Promise<Command> {
  const baton = new Command('baton')
    .description('Upgrades Kubernetes control planes without one failed request.')
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride();
  const stubs = Object.entries(sections).flatMap(([heading, verbs]) =>
    addStubs(baton.commandsGroup(heading), verbs),
  );
  baton.helpCommand('help [command]', 'show the help of a command');
  await Promise.all(neededFor(words, stubs).map(({ load }) => load()));
  return baton;
}

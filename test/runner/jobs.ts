import { statSync } from 'node:fs';
import { execaSync } from 'execa';
import type { Chosen } from './choose.ts';
import type { Tag } from './tags.ts';

/** One process to run. */
export interface Job {
  name: string;
  command: string[];
  /** The names of the checks that have passed when this job has. An installer has none. */
  checks: string[];
  /** The installers that must succeed first. */
  after: Job[];
  alone?: boolean;
  /** Why this machine cannot run the job. */
  obstacle?: string;
}

const tsx = [process.execPath, '--import', 'tsx'];
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=1'];
const offline = 'test/support/offline.sh';

/** The tags for which install.ts has programs. */
const installed: Tag[] = ['real', 'offline', 'slow-build', 'upstream'];
/** Checks with these tags come last, in this order, so that the common checks report first. */
const late: Tag[] = ['alone', 'chaos', 'slow-build', 'upstream', 'other-nodes'];

const isQuick = ({ tags, args }: Chosen): boolean => !args && !tags.includes('real');
const folderOf = ({ path }: Chosen): string => path.split('/').slice(0, 2).join('/');

/** Quick tests follow the real ones, so that they fill the time in which the last real one ends. */
function rank(check: Chosen): number {
  const lateness = late.findLastIndex((tag) => check.tags.includes(tag));
  if (lateness >= 0) return 2 + lateness;
  return isQuick(check) ? 1 : 0;
}

/** A program takes longer than most files, and a larger file tends to take longer than a smaller one. */
const length = ({ path, args }: Chosen): number => (args ? Number.MAX_SAFE_INTEGER : statSync(path).size);

function whyNotOffline(): string | undefined {
  const { failed, stderr } = execaSync(offline, ['true'], { reject: false });
  return failed ? `this machine cannot make a network namespace: ${stderr}` : undefined;
}

function commandOf({ path, tags, args, onlyCi }: Chosen, vitestArgs: string[]): string[] {
  if (args) return [...tsx, path, ...args[onlyCi ? 'ci' : 'whole']];
  return [
    ...(tags.includes('offline') ? [offline] : []),
    ...(tags.includes('chaos') ? ['test/support/chaos/own-mounts.sh'] : []),
    ...vitest,
    path,
    ...(onlyCi ? ['--tags-filter=ci', '--hideSkippedTests'] : []),
    ...vitestArgs,
  ];
}

/**
 * The jobs in the order in which they should start. A file of real programs gets a process of its own, in the
 * namespaces that its tags ask for. The quick files of one folder share a process, since each start costs a second.
 */
export function jobsFor(checks: Chosen[], vitestArgs: string[]): Job[] {
  const jobs = new Map<string, Job>();
  function add(job: Job): Job {
    if (!jobs.has(job.name)) jobs.set(job.name, job);
    return jobs.get(job.name);
  }
  const installer = (tag: Tag): Job =>
    add({
      name: `the programs for the tag ${tag}`,
      command: [...tsx, 'test/runner/install.ts', tag],
      checks: [],
      after: [],
    });

  for (const check of checks.toSorted((a, b) => rank(a) - rank(b) || length(b) - length(a))) {
    if (isQuick(check)) {
      const name = `${folderOf(check)} (quick)`;
      const job = add({ name, command: [...vitest, ...vitestArgs], checks: [], after: [] });
      job.command.push(check.path);
      job.checks.push(check.name);
      continue;
    }
    const obstacle = check.tags.includes('offline') ? whyNotOffline() : undefined;
    add({
      name: check.name,
      command: commandOf(check, vitestArgs),
      checks: [check.name],
      after: obstacle ? [] : installed.filter((tag) => check.tags.includes(tag)).map(installer),
      alone: check.tags.includes('chaos') || check.tags.includes('alone'),
      obstacle,
    });
  }
  return [...jobs.values()];
}

// Runs the tests, for `npm test` and `npm run test:all`. CONTRIBUTING.md explains both.
import { Command } from 'commander';
import { choose } from './choose.ts';
import { execute, type Result } from './execute.ts';
import { type Job, jobsFor } from './jobs.ts';
import { Notes } from './notes.ts';
import { runPool } from './pool.ts';
import { parseTag, type Tag, tags } from './tags.ts';

/** A file of real programs keeps about one core busy, and the tests' bounds are made for two cores. */
const width = 2;

const collectTags = (name: string, earlier: Tag[]): Tag[] => [...earlier, parseTag(name, 'the command line')];
const tagHelp = Object.entries(tags).map(([name, meaning]) => `  ${name.padEnd(13)}${meaning}`);

function report(job: Job, { outcome, remarks }: Result, detail = ''): void {
  console.log([`${outcome.padEnd(8)}${job.name}${detail}`, ...remarks].join('\n          '));
}

async function runJobs(jobs: Job[], notes?: Notes): Promise<Map<Job, Result>> {
  const results = new Map<Job, Result>();
  const isSingle = jobs.filter(({ checks }) => checks.length > 0).length === 1;
  await runPool(jobs, width, async (job) => {
    const started = Date.now();
    const broken = job.after.find((installer) => results.get(installer).outcome === 'failed');
    const result: Result = broken
      ? { outcome: 'failed', remarks: [`${broken.name} could not be installed`] }
      : await execute(job, isSingle || job.checks.length === 0);
    results.set(job, result);
    if (result.outcome === 'passed') notes?.add(job.checks);
    report(job, result, `, ${Math.round((Date.now() - started) / 1000)} s [${results.size}/${jobs.length}]`);
  });
  return results;
}

function summarize(results: Map<Job, Result>): void {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  console.log(`\nThe run took ${(process.uptime() / 60).toFixed(1)} minutes.`);
  for (const [job, result] of results) {
    counts[result.outcome] += job.checks.length;
    if (result.outcome !== 'passed') report(job, result);
  }
  console.log(`Files: ${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`);
  if (counts.failed > 0) process.exitCode = 1;
}

async function run(paths: string[], { all, keep, list, tag, without, title }): Promise<void> {
  if (all && title) throw new Error('--title runs only a part of a file, so use it with `npm test`');
  const isDefault = !all && paths.length + tag.length === 0;
  const chosen = choose('.', { paths, without, tag: isDefault ? ['ci'] : tag });
  if (list) return console.log(chosen.map(({ name }) => name).join('\n'));

  const notes = all ? new Notes(keep) : undefined;
  const left = chosen.filter(({ name }) => !notes?.has(name));
  if (left.length < chosen.length)
    console.log(
      `${chosen.length - left.length} of ${chosen.length} files have passed before, and are left out.`,
    );
  summarize(await runJobs(jobsFor(left, title ? [`--testNamePattern=${title}`] : []), notes));
}

await new Command('npm test --')
  .description('Runs the tests. With no path and no --tag, it runs those that CI runs.')
  .argument('[paths...]', 'run the files whose path contains one of these')
  .option('--all', 'run everything that has not passed yet, as `npm run test:all` does')
  .option('--keep', 'with --all, keep the earlier passes although the source has changed')
  .option('--tag <name>', 'run only the tests with this tag (repeatable)', collectTags, [])
  .option('--without <name>', 'leave out the files with this tag (repeatable)', collectTags, [])
  .option('-t, --title <pattern>', 'run only the tests whose title matches')
  .option('--list', 'name the chosen files, and run nothing')
  .addHelpText('after', `\nTags:\n${tagHelp.join('\n')}`)
  .action(run)
  .parseAsync()
  .catch((error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 2;
  });

// Measures Baton against real baselines. docs/design/performance.md has the method.
import { Command, InvalidArgumentError, Option } from 'commander';
import { table } from '../../cli/terminal/output.ts';
import { groups, readResults, resultsDir, saveResult, thisMachine } from './results.ts';
import { limitTo, staged, stopped } from './stage.ts';
import { writeTable } from './table.ts';

function positive(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('expected a whole number above 0');
  return Number(text);
}

const sides = ['one-host', 'three-hosts', 'haproxy'];
const fronts = ['terminate', 'passthrough'];

const options = new Command('npm run bench --')
  .addOption(
    new Option('--only <group...>', 'the groups of rows to measure').choices(groups).default(groups, 'all'),
  )
  .option('--trial', 'print the rows, but leave the saved results and the docs as they are')
  .option('--table', "measure nothing, and write the docs' table from the saved results")
  .option(
    '--rounds <count>',
    'pairs of measurements in each row (default: 5, or 3 in the slow groups)',
    positive,
  )
  .option('--minutes <count>', 'the time after which a group is stopped', positive, 15)
  .option('--upgrades <count>', 'failures: the count at which a side stops (default: 100)', positive)
  .addOption(new Option('--sides <side...>', 'failures: what to upgrade (default: all)').choices(sides))
  .option('--together', 'failures: upgrade the sides at the same time, and not in turn')
  .addOption(new Option('--store <kind>', 'failures: the store').choices(['etcd', 'kine']).default('etcd'))
  .addOption(new Option('--front <front>', "failures: Baton's front").choices(fronts).default('terminate'))
  .option(
    '--clusters <count>',
    'fleet: its size (default: as many as fit in memory, but five to a core)',
    positive,
  )
  .option('--chart <file>', 'chart: where to draw it (default: in the docs, or nowhere in a trial)')
  .parse()
  .opts();

const columns = ['what', 'baseline', 'medians', 'result', 'target', 'verdict'];
const show = (rows) =>
  table([columns.map((name) => name.toUpperCase()), ...rows.map((row) => columns.map((name) => row[name]))]);

/** A group that goes on over several runs gets its earlier `progress`, and calls `save` as it goes. */
async function measure(group) {
  const { run, rounds = 5 } = await import(`./groups/${group}.ts`);
  let progress = options.trial
    ? undefined
    : readResults(resultsDir).find((each) => each.group === group)?.progress;
  function save(rows, reached = progress) {
    if (options.trial) return;
    progress = reached;
    saveResult(resultsDir, group, rows, progress);
    writeTable();
  }
  const start = Date.now();
  const endsAt = start + options.minutes * 60_000;
  limitTo(endsAt);
  const rows = await staged((stage) => run(stage, { rounds, ...options, endsAt, progress, save }));
  save(rows);
  console.log(`\n${group}, in ${Math.round((Date.now() - start) / 1000)} s:\n${show(rows)}\n`);
  return rows.every(({ verdict }) => verdict !== 'MISSED');
}

if (options.table) {
  writeTable();
} else {
  console.log(`${thisMachine()}, Node ${process.version}`);
  for (const group of options.only) {
    if (stopped.aborted) break;
    const met = await measure(group).catch((error) => console.error(`${group} did not finish:`, error));
    if (!met) process.exitCode = 1;
  }
}
process.exit();

// Measures Baton against real baselines. docs/design/performance.md has the method.
import { cpus, totalmem } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { table } from '../../cli/terminal/output.ts';
import { staged } from './stage.ts';

const groups = [
  'relay',
  'terminator',
  'idle',
  'start',
  'pauses',
  'latency',
  'chart',
  'scale',
  'scheduler',
  'apply',
  'fleet',
  'failures',
  'changes',
];
const fronts = ['terminate', 'passthrough'];

function positive(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('expected a whole number above 0');
  return Number(text);
}

const options = new Command('npm run bench --')
  .addOption(new Option('--only <group...>', 'the groups of rows to measure').choices(groups).default(groups))
  .option('--rounds <count>', 'pairs of measurements in each row', positive, 5)
  .option('--rolls <count>', 'rolls for each store and front, in the group failures', positive, 20)
  .addOption(new Option('--fronts <front...>', 'the fronts of that group').choices(fronts).default(fronts))
  .option(
    '--clusters <count>',
    'the size of the fleet (default: as many as fit in memory, but ten to a core)',
    positive,
  )
  .option('--chart <file>', 'where to draw the chart', 'docs/design/latency.svg')
  .parse()
  .opts();

const columns = ['what', 'baseline', 'medians', 'result', 'target', 'verdict'];
const show = (rows) =>
  table([columns.map((name) => name.toUpperCase()), ...rows.map((row) => columns.map((name) => row[name]))]);

const rows = [];
for (const group of options.only) {
  const { run } = await import(`./groups/${group}.ts`);
  const measured = await staged((stage) => run(stage, options));
  console.error(`${show(measured)}\n`);
  rows.push(...measured);
}
console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
console.log(show(rows));
process.exit(rows.some(({ verdict }) => verdict === 'MISSED') ? 1 : 0);

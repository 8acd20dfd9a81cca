import { Command, InvalidArgumentError, Option } from 'commander';
import { mutants } from './build.ts';
import { explore } from './explore.ts';

function whole(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('expected a whole number');
  return Number(text);
}

const { seeds, from, replay, hosts, mutant, workers } = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', whole, 100_000)
  .option('--from <seed>', 'the first seed', whole, 1)
  .option('--replay <seed>', 'run one seed, and print all that happens', whole)
  .option('--workers <count>', 'how many threads (default: one for each core)', whole)
  .addOption(new Option('--hosts <count>', 'how many hosts the cluster has').choices(['1', '3']).default('1'))
  .addOption(
    new Option('--mutant <name>', 'put a fault into the product first').choices(Object.keys(mutants)),
  )
  .parse()
  .opts();

const totals = { seeds: 0, steps: 0, 'virtual hours': 0, 'messages lost, late or repeated': 0 };
const [faults, reports, violations] = [{}, {}, {}];
const add = (counts, key, amount = 1) => {
  counts[key] = (counts[key] ?? 0) + amount;
};

await explore(
  {
    from: replay ?? from,
    count: replay ? 1 : seeds,
    traced: Boolean(replay),
    hosts: Number(hosts),
    mutant,
    workers,
  },
  (result) => {
    const { seed, violation, trace } = result;
    if (trace) console.log(trace.join('\n'));
    add(totals, 'seeds');
    add(totals, 'steps', result.steps);
    add(totals, 'virtual hours', result.virtualMs / 3.6e6);
    add(totals, 'messages lost, late or repeated', result.mishaps);
    if (result.races) add(totals, 'quorums lost to a fault between a look and its step', result.races);
    for (const [kind, count] of Object.entries(result.faults)) add(faults, kind, count);
    for (const outcome of result.outcomes) add(reports, outcome);
    if (!violation) return;
    add(violations, violation.guarantee);
    if (violations[violation.guarantee] <= 5)
      console.log(`seed ${seed} breaks "${violation.guarantee}": ${violation.detail}`);
  },
);

for (const [title, counts] of Object.entries({ totals, faults, reports, violations })) {
  console.log(`${title}:${Object.keys(counts).length === 0 ? ' none' : ''}`);
  for (const [name, count] of Object.entries(counts).sort())
    console.log(`${Math.round(count).toLocaleString('en').padStart(13)}  ${name}`);
}
console.log(`took ${Math.round(process.uptime())} s`);
if (Object.keys(violations).length > 0) {
  console.log(`\`npm run simulate -- --hosts ${hosts} --replay SEED\` shows what happened`);
  process.exitCode = 1;
}

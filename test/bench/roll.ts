// Rolls a control plane behind a pass-through front under load, and compares that with a restart in place and a plain flip.
// docs/design/performance.md has the method.

import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { table } from '../../cli/terminal/output.ts';
import { standardMix } from '../../shared/kube/load/load.ts';

import { Installation, versions } from '../support/installation.ts';
import { takeOver } from './by-hand.ts';
import { median } from './ratio.ts';
import { cluster } from './stage.ts';
import { measure, roller } from './swaps.ts';

const { values: options } = parseArgs({
  options: {
    stores: { type: 'string', default: 'kine,etcd' },
    rolls: { type: 'string', default: '20' },
    'dozing-rolls': { type: 'string', default: '10' },
    baselines: { type: 'string', default: '3' },
  },
});

const targets = { gap: 1 / 8, controllers: 1 / 10 };

const rolls = Number(options.rolls);
const versionOf = (index) => (index < Math.floor(rolls / 2) ? versions.old : versions.new);

async function benchmark(kind) {
  const installation = await Installation.start();
  let hand;
  try {
    await installation.json('tools', 'install', `kubernetes@${versions.new}`);
    await installation.apply({ name: cluster, store: { kind }, front: 'passthrough' });
    const roll = roller(installation);
    const baton = await measure(installation, 'baton', standardMix, rolls, (index) => roll(versionOf(index)));
    const dozing = await measure(
      installation,
      'baton, dozing clients too',
      { ...standardMix, dozing: 20 },
      Number(options['dozing-rolls']),
      () => roll(),
    );
    hand = await takeOver(installation, cluster);
    const restart = await measure(
      installation,
      'restart in place',
      standardMix,
      Number(options.baselines),
      hand.restartInPlace,
    );
    const flip = await measure(
      installation,
      'plain flip',
      standardMix,
      Number(options.baselines),
      hand.plainFlip,
    );
    return { kind, baton, dozing, restart, flip };
  } finally {
    await hand?.stop();
    await installation.destroy();
  }
}

function printChecks(checks) {
  for (const [what, met] of checks) console.log(`${met ? 'met   ' : 'MISSED'}  ${what}`);
  return checks.every(([, met]) => met);
}

function printRows(kind, results) {
  const spread = (values) => `${median(values)} / ${Math.max(...values)}`;
  const header = [
    kind,
    'swaps',
    'requests',
    'failed',
    'lost writes',
    'events',
    'missed',
    'relists',
    'crossed GOAWAY',
    'gap ms (median / worst)',
    'no controllers ms',
  ];
  const rows = results
    .filter(({ times }) => times > 0)
    .map((row) => [
      row.method,
      row.times,
      row.requests,
      row.failures,
      row.lostWrites,
      row.events,
      row.missedEvents,
      row.relists,
      row.crossedGoaway,
      spread(row.gaps),
      spread(row.controllers),
    ]);
  console.log(`\n${table([header, ...rows])}\n`);
}

/** Prints one store's results, and returns whether they meet the targets. */
function show({ kind, baton, dozing, restart, flip }) {
  printRows(kind, [baton, dozing, restart, flip]);
  const gap = Math.max(...baton.gaps) / median(restart.gaps);
  const controllers = Math.max(...baton.controllers) / median(flip.controllers);
  const checks = [
    [
      'no failed request, lost write or missed event',
      baton.failures + baton.lostWrites + baton.missedEvents === 0,
    ],
    [`worst gap: 1/${(1 / gap).toFixed(1)} of a restart's (target 1/${1 / targets.gap})`, gap <= targets.gap],
    [
      `worst time without controllers: 1/${(1 / controllers).toFixed(1)} of a plain flip's (target 1/${1 / targets.controllers})`,
      controllers <= targets.controllers,
    ],
  ];
  return printChecks(checks);
}

console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}`);
let allMet = true;
for (const kind of options.stores.split(',')) allMet = show(await benchmark(kind)) && allMet;
process.exit(allMet ? 0 : 1);

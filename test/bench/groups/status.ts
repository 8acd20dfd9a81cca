// How long `baton status` takes with five clusters, beside a Node that does nothing.
import { execa } from 'execa';
import { newestTested } from '../../../shared/contract/support.ts';
import { sleep } from '../../../shared/system/time.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { interrupted } from '../stage.ts';

const names = ['one', 'two', 'three', 'four', 'five'];
const steadyMs = 30_000;
const rounds = 21;

export async function run(stage) {
  const baton = await stage.baton();
  for (const name of names) await baton.apply({ name, version: newestTested });
  await sleep(steadyMs, interrupted);

  // With extra CAs, Node 20 parses every root certificate as it starts, which would triple the baseline.
  const env = Object.assign(baton.env, { NODE_EXTRA_CA_CERTS: undefined });

  async function status() {
    const { exitCode, all } = await baton.run('status');
    if (exitCode !== 0 || all.match(/ yes /g)?.length !== names.length) throw new Error(all);
  }
  const times = await alternate(rounds, {
    ours: () => timed(status),
    theirs: () => timed(() => execa(baton.node, ['-e', '0'], { env })),
  });
  return [
    ratioRow({ what: '`baton status`', baseline: '`node -e 0`', unit: 'ms', target: 3, goal: 2, ...times }),
  ];
}

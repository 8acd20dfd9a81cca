// What it costs to apply 200 files that change nothing, beside 20.
import { allAtOnce, namesOf, Rig, specOf } from '../../apply/rig.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';

/** Applies the files once, and returns a function that times the same apply again. */
async function open(stage, size) {
  const rig = await Rig.start();
  stage.defer(() => rig.destroy());
  const specs = (fields) => namesOf('tenant', size).map((name) => specOf(name, fields));
  rig.own(specs());
  const dir = rig.write('clusters', specs({ labels: { env: 'prod' } }));
  async function apply(expected) {
    const { exitCode, results, stderr } = await rig.apply(dir, ...allAtOnce);
    if (exitCode !== 0 || results.some(({ action }) => action !== expected)) throw new Error(stderr);
  }
  console.error(`the first apply of ${size} files took ${await timed(() => apply('update'))} ms`);
  return () => timed(() => apply('none'));
}

export async function run(stage, { rounds }) {
  const times = await alternate(rounds, { ours: await open(stage, 200), theirs: await open(stage, 20) });
  return [
    ratioRow({
      what: 'A second apply of 200 files',
      baseline: 'of 20',
      unit: 'ms',
      target: 10,
      goal: 5,
      ...times,
    }),
  ];
}

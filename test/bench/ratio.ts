// What every row of the benchmark is: pairs of measurements from one run, and the ratio of each pair.

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const sum = (values) => values.reduce((a, b) => a + b, 0);

export async function timed(work) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}

/** Measures each side once in a round, and turns their order round in the next. Returns each side's results. */
export async function alternate(rounds, sides) {
  const names = Object.keys(sides);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++)
    for (const name of round % 2 === 0 ? names : names.toReversed()) results[name].push(await sides[name]());
  return results;
}

const rounded = (value) => Number(value.toPrecision(5));
const digits = (value) => `${Number(value.toPrecision(3))}`;

export const styles = {
  times: (ratio) => `${digits(ratio)}x`,
  fraction: (ratio) => `1/${digits(1 / ratio)}`,
  percent: (ratio) => `${digits(100 * ratio)}%`,
};

/** A row whose median ratio must be at most its target, if it has one, or with `atLeast` at least. */
export function ratioRow({
  what,
  baseline,
  ours,
  theirs,
  unit,
  target,
  goal,
  atLeast,
  style = styles.times,
}) {
  const ratios = ours.map((value, round) => value / theirs[round]);
  const reaches = (bound) => (atLeast ? median(ratios) >= bound : median(ratios) <= bound);
  return {
    what,
    baseline,
    medians: `${digits(median(ours))} / ${digits(median(theirs))} ${unit}`,
    result: `${style(median(ratios))} (${style(Math.min(...ratios))} to ${style(Math.max(...ratios))})`,
    ...(target !== undefined && {
      target: `${style(target)}; ${style(goal)}`,
      verdict: reaches(target) ? (reaches(goal) ? 'goal' : 'met') : 'MISSED',
    }),
    rounds: { ours: ours.map(rounded), theirs: theirs.map(rounded) },
  };
}

/** A row that allows no failure. */
export function countRow(what, failures, outOf) {
  return {
    what,
    result: `${failures} of ${outOf}`,
    target: '0',
    verdict: failures === 0 ? 'goal' : 'MISSED',
  };
}

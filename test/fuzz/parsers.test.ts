import fc from 'fast-check';
import { test } from 'vitest';
import { seeded } from '../support/basics.ts';
import { properties } from './properties.ts';

const { FUZZ_SECONDS, FUZZ_SEED } = process.env;
const all = Object.entries(properties);
const shareMs = (1000 * Number(FUZZ_SECONDS ?? 0)) / all.length;

async function fuzz(name, property) {
  const deadline = performance.now() + shareMs;
  let cases = 0;
  // In batches, since a run cut short by the clock would not shrink its failure.
  for (let batch = 0; performance.now() < deadline; batch++, cases += seeded.numRuns)
    await fc.assert(property, { ...seeded, seed: (Number(FUZZ_SEED) + batch) | 0 });
  process.stdout.write(`${cases} cases: ${name}\n`);
}

for (const [name, make] of all) {
  test(name, { timeout: shareMs + 60_000 }, async () => {
    const property = await make();
    await (shareMs ? fuzz(name, property) : fc.assert(property, { ...seeded, numRuns: 50 }));
  });
}

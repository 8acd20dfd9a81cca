// Runs the parsers' properties for longer than `npm test` does, from any seed.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';

const options = {
  seconds: { type: 'string', default: '60' },
  seed: { type: 'string', default: String(randomInt(2 ** 31)) },
};
const { seconds, seed } = parseArgs({ options }).values;
if (!/^[1-9]\d*$/.test(seconds) || !/^\d+$/.test(seed)) {
  console.error('usage: npm run fuzz -- [--seconds N] [--seed S], both whole numbers');
  process.exit(2);
}
console.log(`To repeat this run: npm run fuzz -- --seconds ${seconds} --seed ${seed}`);
const { status } = spawnSync('vitest', ['run', '--no-file-parallelism', 'test/fuzz/'], {
  stdio: 'inherit',
  env: { ...process.env, FUZZ_SECONDS: seconds, FUZZ_SEED: seed },
});
process.exit(status ?? 1);

// That the product passes is for `npm run simulate` to show. These show that it could fail.
import { expect, it } from 'vitest';
import { explore } from './explore.ts';

it('a seed replays exactly, whatever ran before it', async () => {
  async function traces(from, count) {
    const found = {};
    await explore({ from, count, traced: true }, ({ seed, trace }) => {
      found[seed] = trace;
    });
    return found;
  }
  const [many, some] = await Promise.all([traces(1, 12), traces(9, 4)]);
  for (const seed of [9, 10, 11, 12]) expect(some[seed]).toEqual(many[seed]);
  expect(many[9].length).toBeGreaterThan(100);
  expect(many[9]).not.toEqual(many[10]);
});

/** The guarantees that a mutant breaks, until it has broken the one that is expected. */
async function brokenBy(mutant, expected, hosts) {
  const broken = [];
  await explore({ count: 2000, hosts, mutant, workers: 1 }, ({ violation }) => {
    if (violation) broken.push(violation.guarantee);
    return violation?.guarantee === expected;
  });
  return broken;
}

it.each([
  ['no-fence', 'a scheduler that has lost a roll can do nothing'],
  ['switch-first', 'the front follows the record'],
  ['no-flush', 'a record survives a power cut'],
  ['lease-first', 'a lease has one live leader'],
  ['no-pause', 'a paused roll waits to be promoted'],
  ['no-saving', 'a restore saves the present state first'],
  ['erase-all', 'only what was made is removed'],
  ['any-store', 'a server runs only on its own store'],
  ['no-order', 'the last file is what serves'],
  ['no-hold', 'no acknowledged write is lost'],
  ['no-former-front', 'a former port serves until a finalize'],
  ['no-rewriting-first', 'no minor meets objects from two minors before'],
  ['issue-at-once', "two servers accept each other's tokens"],
  ['backups-keys', 'a retired key never comes back'],
  ['backups-front', 'a revoked credential never comes back'],
  ['no-rekey', 'a restore is followed by its rekeying'],
  ['no-reencrypting', 'a server can decrypt what is stored'],
  ['trusting-consumer', 'all comes to rest'],
])('catches the mutant %s', { timeout: 120_000 }, async (mutant, guarantee) => {
  expect(await brokenBy(mutant, guarantee, 1)).toContain(guarantee);
});

it('catches the mutant no-quorum-rule on three hosts', { timeout: 120_000 }, async () => {
  const guarantee = 'no step loses the quorum';
  // The rule only ever holds a step back, so the seeds before that one also show that nothing else is broken.
  expect(await brokenBy('no-quorum-rule', guarantee, 3)).toEqual([guarantee]);
});

// @module-tag real
// @module-tag offline
// @module-tag root

import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { killedForMemory } from '../../shared/system/runner/limits.ts';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { cannotRun } from '../support/skips.ts';

const obstacle = whyNoHost(missingForBoot());
const sourceOf = (path) => JSON.stringify(new URL(`../../shared/${path}`, import.meta.url).href);
const mi = 2 ** 20;
let host;

const preamble = `
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { memberScript } from ${sourceOf('host/eject/scripts.ts')};
import { lastWords } from ${sourceOf('system/logs.ts')};
import { systemdRunner } from ${sourceOf('system/runner/systemd.ts')};
import { becomes } from ${sourceOf('system/time.ts')};

const runner = systemdRunner('/var/lib/baton');
const log = '/var/log/member.log';
async function run(script, limits) {
  let member;
  const standing = { name: ['member'], keeper: 'slot-placer', after: [] };
  await runner.start({ program: 'bash', args: ['-c', script], limits }, log, (each) => { member = each; }, standing);
  return member;
}
async function lastWordsOf(script, limits) {
  const member = await run(script, limits);
  await becomes(() => !runner.isRunning(member), 30_000);
  await runner.limiter.awaitNotice(member);
  return lastWords(log);
}
`;

/** Runs the body of a function in the host, and gives its result. */
async function inHost(body) {
  const tsx = new URL('../../node_modules/tsx/dist/loader.mjs', import.meta.url).href;
  const input = `${preamble}console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const { stdout } = await host.run(process.execPath, ['--import', tsx, '--input-type=module'], { input });
  return JSON.parse(stdout);
}

/** `tail` keeps all of a line in memory. */
const holding = (megabytes) => `exec tail -n1 <(head -c ${megabytes}M /dev/zero) >/dev/null`;

describe.skipIf(cannotRun(obstacle))('under systemd', () => {
  beforeAll(async () => {
    host = await BootedHost.start('limits', { limits: true });
  });
  afterAll(() => host?.destroy());

  it('both kinds of limit can be enforced', async () => {
    expect(
      await inHost("return ['memory', 'cpu'].flatMap((kind) => runner.limiter.obstacle(kind) ?? []);"),
    ).toEqual([]);
  });

  it('a member that is killed for its memory says so, and one that is killed otherwise does not', async () => {
    const limits = `{ memoryBytes: ${64 * mi} }`;
    expect(await inHost(`return lastWordsOf('${holding(200)}', ${limits});`)).toBe(
      `Error: ${killedForMemory}`,
    );
    expect(await inHost(`return lastWordsOf('echo bye; kill -9 $$', ${limits});`)).toBe('bye');
  });

  it('a busy member gets no more than its share of a core', async () => {
    const busy = 'TIMEFORMAT=%P; time while ((SECONDS < 3)); do :; done';
    expect(Number(await inHost(`return lastWordsOf('${busy}', { milliCpus: 100 });`))).toBeLessThan(15);
  });

  it('a running member takes new limits, and gives them up', async () => {
    const seen = await inHost(`
      const member = await run('exec sleep 600');
      const seen = [];
      for (const limits of [{ memoryBytes: ${128 * mi}, milliCpus: 500 }, undefined]) {
        await runner.limiter.change(member, limits);
        seen.push(execFileSync('systemctl', ['show', '-p', 'MemoryMax,CPUQuotaPerSecUSec', member.unit]).toString().trim().split('\\n').sort());
      }
      return [...seen, runner.isRunning(member)];`);
    expect(seen).toEqual([
      ['CPUQuotaPerSecUSec=500ms', `MemoryMax=${128 * mi}`],
      ['CPUQuotaPerSecUSec=infinity', 'MemoryMax=infinity'],
      true,
    ]);
  });

  it("an ejected member's script keeps its limit", async () => {
    const endOf = (megabytes) =>
      inHost(`
        const unit = { program: 'bash', args: ['-c', '${holding(megabytes)}'], limits: { memoryBytes: ${64 * mi} } };
        writeFileSync('member.sh', memberScript(unit), { mode: 0o700 });
        try {
          execFileSync('env', ['-i', 'PATH=' + process.env.PATH, './member.sh']);
          return 'exited';
        } catch (error) {
          return error.signal ?? error.message;
        }`);
    expect([await endOf(10), await endOf(200)]).toEqual(['exited', 'SIGKILL']);
  });
});

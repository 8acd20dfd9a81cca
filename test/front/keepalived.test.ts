// @module-tag real
// @module-tag offline
// @module-tag root

// deploy/keepalived/keepalived.conf, on two hosts. Each has a stand-in front, which is healthy while a file exists.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { eventually, writeFile } from '../support/basics.ts';
import { TestHost } from '../support/host/host.ts';
import { notOnPath, whyNoHost } from '../support/host/requirements.ts';
import { cannotRun } from '../support/skips.ts';
import { makeKeys } from '../support/terminator.ts';

const example = readFileSync(new URL('../../deploy/keepalived/keepalived.conf', import.meta.url), 'utf8');
const standIn = `
  const [pem, mark] = process.argv.slice(1);
  const key = fs.readFileSync(pem);
  https
    .createServer({ key, cert: key }, ({ url }, response) =>
      response.writeHead(url === '/baton/healthz' && fs.existsSync(mark) ? 200 : 503).end(os.hostname()))
    .listen(6443);`;

test.skipIf(cannotRun(whyNoHost(notOnPath('keepalived', 'curl'))))(
  'keepalived gives the address to a healthy front, moves it when that fails, and does not move it back',
  async () => {
    const { serving } = await makeKeys();
    const [a, b] = [await TestHost.start('a'), await TestHost.start('b')];
    onTestFinished(() => Promise.all([a.destroy(), b.destroy()]));
    await a.link('192.0.2.11', b, '192.0.2.12');
    const mark = (host) => join(host.dir, 'healthy');
    const swapped = example.replace(/2\.1[12]$/gm, (end) => (end === '2.11' ? '2.12' : '2.11'));
    for (const [host, config] of [
      [a, example],
      [b, swapped],
    ]) {
      host.daemon('front', process.execPath, ['-e', standIn, serving, mark(host)]);
      host.daemon('keepalived', 'keepalived', [
        '-nlP',
        '-f',
        writeFile(join(host.dir, 'keepalived.conf'), config),
      ]);
    }
    const holders = () =>
      Promise.all(
        [a, b].map(async (host) => (await host.run('ip', ['address'])).stdout.includes('192.0.2.10/')),
      );
    const answerTo = async (host) =>
      (await host.run('curl', ['-sk', '--noproxy', '*', '-m', '2', 'https://192.0.2.10:6443/baton/healthz']))
        .stdout;

    writeFile(mark(a));
    await eventually(async () => expect(await holders(), a.logs()).toEqual([true, false]));
    expect(await answerTo(b)).toBe('a');

    writeFile(mark(b));
    rmSync(mark(a));
    await eventually(async () => expect(await holders(), b.logs()).toEqual([false, true]));
    expect(await answerTo(a)).toBe('b');

    writeFile(mark(a));
    await eventually(() => expect(a.logs()).toMatch(/FAULT STATE[\s\S]*BACKUP STATE/));
    // A backup that wanted the address would take it after three advertisements.
    await sleep(4000);
    expect(await holders()).toEqual([false, true]);
  },
);

// @module-tag real
// @module-tag offline

// The dashboard in real Chromium, during real rolls.
import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { pulse } from '../bench/pulse.ts';
import { chromiumPath, launchChromium, screenshot, violationsOn } from '../support/browser.ts';
import { Installation, versions } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';

const markup = '<img src=x onerror="document.title=1"><b>bold</b>';

let baton;
let dashboard;
let url;

async function serve(...flags) {
  dashboard = baton.run('dashboard', '--json', '--allow-host', 'baton.example', ...flags);
  const [line] = await once(createInterface(dashboard.stdout), 'line');
  return new URL(JSON.parse(line).url);
}

beforeAll(async () => {
  baton = await Installation.start({ host: 'north' });
  await baton.apply({ name: 'prod', labels: { env: 'prod' } });
  url = await serve();
});
afterAll(async () => {
  dashboard?.kill();
  await baton?.destroy();
});

describe('its server', { tags: 'ci' }, () => {
  async function statusOf(path, { method, ...headers } = {}) {
    const authorization = `Bearer ${url.hash.replace('#token=', '')}`;
    const [response] = await once(
      request(new URL(path, url), { method, headers: { authorization, ...headers } }).end(),
      'response',
    );
    response.destroy();
    return response.statusCode;
  }

  test.each([
    ['/feed', {}, 200],
    ['/feed', { host: 'localhost:1', origin: 'http://localhost:1' }, 200],
    ['/feed', { host: 'baton.example', origin: 'https://baton.example' }, 200],
    ['/feed', { authorization: '' }, 401],
    ['/timeline?cluster=prod&id=r1', { authorization: 'Bearer wrong' }, 401],
    ['/feed', { host: 'other.example' }, 403],
    ['/', { host: '127.0.0.1.other.example' }, 403],
    ['/feed', { origin: 'http://other.example' }, 403],
    ['/feed', { origin: 'http://127.0.0.1:1' }, 403],
    ['/feed', { origin: 'null' }, 403],
    ['/feed', { method: 'POST' }, 405],
    ['/timeline?cluster=*&id=*', {}, 400],
    ['/package.json', {}, 404],
  ])('answers %s with %j by %i', async (path, headers, status) => {
    expect(await statusOf(path, headers)).toBe(status);
  });

  test('listens on loopback, and names a port that is taken or none', async () => {
    expect(url.hostname).toBe('127.0.0.1');
    expect(await baton.refusal('dashboard', '--port', url.port)).toContain(
      `cannot listen on 127.0.0.1, port ${url.port}`,
    );
    expect(await baton.refusal('dashboard', '--port', 'http')).toContain('expected a port');
  });
});

const noChromium = !chromiumPath && 'Chromium is not installed';

describe.skipIf(cannotRun(noChromium))('its page', () => {
  const [faults, origins] = [[], new Set()];
  let browser;
  let page;
  let stops = [];
  const textOf = (role, name) => page.getByRole(role, { name, exact: true }).innerText();
  const main = () => textOf('main');
  const connectionsOn = async (slot) =>
    Number(/(\d+) connection/.exec(await textOf('region', `Slot ${slot}`))?.[1]);
  const commands = () => page.locator('.commands code').allInnerTexts();
  const runOffered = async (verb) =>
    baton.run(
      ...(await commands())
        .find((each) => each.startsWith(`baton ${verb} `))
        .split(' ')
        .slice(1),
    );
  const visit = (hash) => page.goto(`${url.origin}/${hash}`);

  /** Light and wide, then dark and narrow. */
  async function inspect(name) {
    for (const [colorScheme, width] of [
      ['dark', 360],
      ['light', 1100],
    ]) {
      await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
      await page.setViewportSize({ width, height: 640 });
      await screenshot(page, `${name}-${colorScheme}`);
      expect(await violationsOn(page)).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    }
  }

  beforeAll(async () => {
    browser = await launchChromium();
    page = await browser.newPage();
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('request', (each) => origins.add(new URL(each.url()).origin));
  });
  afterAll(() => Promise.all([browser?.close(), ...stops.map((stop) => stop())]));

  test('shows nothing without the token, and takes it out of the address', { tags: 'ci' }, async () => {
    await visit('');
    await page.getByLabel('Token').fill('wrong');
    await page.keyboard.press('Enter');
    await expect.poll(main).toContain('The token is wrong');
    expect(await main()).not.toContain('prod');
    await visit(url.hash);
    await expect
      .poll(main)
      .toMatch(/prod\s+env=prod\s+Ready\s+v1\.33\.4\s+out of support\s+1 of 1\s+north\s+none\s+create/);
    expect(page.url()).not.toContain('token');
    await inspect('clusters');
  });

  test('is worked by keyboard', { tags: 'ci' }, async () => {
    await page.reload();
    await expect.poll(main).toContain('north');
    const focused = () => page.evaluate(() => document.activeElement.title);
    for (let presses = 0; presses < 20 && (await focused()) !== 'prod'; presses++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await expect.poll(() => page.evaluate(() => document.activeElement.outerHTML)).toMatch(/^<h1.*>prod</);
  });

  test('follows a roll, and the connections from one slot to the other', { tags: 'ci' }, async () => {
    stops = Array.from({ length: 12 }, () => pulse(baton.endpoint('prod'), 250));
    await expect.poll(() => connectionsOn('a')).toBeGreaterThanOrEqual(12);
    const report = baton.client.roll('prod', { id: 'restart', pause: true, reason: markup });
    await expect.poll(main).toContain('baton promote prod --id restart');
    expect(await main()).toMatch(/to version\s+v1\.33\.4\s+author\s+operator\S*.*reason\s+<img/s);
    expect(await textOf('region', 'Slot b')).toContain('ready');
    expect(await connectionsOn('b')).toBe(0);
    await expect.poll(() => page.locator('[aria-current=step]').innerText()).toContain('paused');
    await inspect('paused');

    await baton.client.ask('promote', { cluster: 'prod' });
    expect((await report).outcome).toBe('succeeded');
    await expect.poll(() => connectionsOn('b')).toBeGreaterThanOrEqual(12);
    await expect.poll(() => textOf('region', 'Slot a')).toContain('empty');
  });

  test("shows a past roll as a timeline, and users' text as text", async () => {
    await page.getByRole('cell').getByRole('link', { name: 'restart' }).click();
    await expect
      .poll(() => textOf('list', 'Phases'))
      .toMatch(/checking.*placing.*paused.*committing.*retiring/s);
    expect(await main()).toContain(markup);
    expect(await page.locator('img, b').count()).toBe(0);
    await inspect('roll');
  });

  test('says why a roll was refused, and what to run', async () => {
    await visit('#/history');
    await baton.client.roll('prod', { id: 'mistaken', expectVersion: 'v1.30.0' });
    await expect.poll(main).toMatch(/mistaken.*refused.*restart.*succeeded/s);
    await inspect('history');
    await page.getByRole('link', { name: 'mistaken' }).click();
    await expect.poll(main).toMatch(/UnexpectedVersion: .*v1\.30\.0.*baton status prod/s);
    expect(await main()).not.toContain('baton plan');
  });

  test('offers a command that is refused as the roll on the page was', async () => {
    const { error } = await baton.client.roll('prod', { id: 'backwards', version: 'v1.32.3' });
    await visit('#/clusters/prod/backwards');
    await expect.poll(commands).toContain('baton plan prod --to v1.32.3');
    const { exitCode, stdout, stderr } = await runOffered('plan');
    expect([exitCode, stdout + stderr]).toEqual([1, expect.stringContaining(error)]);
  });

  test("takes a queued roll back, and reads an aborted roll's logs, by the commands that it offers", async () => {
    const paused = baton.client.roll('prod', { id: 'doubtful', pause: true });
    await expect.poll(async () => (await baton.status('prod')).roll?.phase).toBe('paused');
    const queued = baton.client.roll('prod', { id: 'next', version: versions.new, reason: 'it is time' });
    await visit('#/clusters/prod/next');
    await expect.poll(main).toMatch(/queued on prod, behind doubtful.*v1\.34\.3.*it is time/s);
    await runOffered('abort');
    expect((await queued).errorCode).toBe('Cancelled');

    await visit('#/clusters/prod/doubtful');
    await expect.poll(commands).toContain('baton abort prod --id doubtful');
    await runOffered('abort');
    expect(await paused).toMatchObject({ outcome: 'aborted', to: 'a' });
    await expect.poll(commands).toContain('baton logs prod --slot a');
    expect((await runOffered('logs')).stdout).toContain('kube-apiserver (slot a)');
  });

  test('shows the cluster as unknown while host-authority is frozen', async () => {
    await visit('#/clusters/prod');
    baton.signal('host-authority', 'SIGSTOP');
    try {
      await expect.poll(main).toMatch(/it is unknown where new connections go.*last backup\s+unknown/s);
      expect(await commands()).toEqual(['baton hosts', 'baton doctor']);
    } finally {
      baton.signal('host-authority', 'SIGCONT');
    }
    await expect.poll(main).toContain('new connections go to slot b');
  });

  test("shows a fleet's waves", async () => {
    await visit('#/fleets');
    const flags = [
      '-l',
      'env=prod',
      '--to',
      versions.new,
      '--allow-minor',
      '--soak',
      '0s',
      '--id',
      'spring',
      '--reason',
      'the spring upgrade',
      '--detach',
    ];
    await baton.json('fleet', 'roll', ...flags);
    await expect.poll(main).toMatch(/Canary\s+prod rolling.*baton fleet pause spring/s);
    await screenshot(page, 'fleet');
    await visit('#/clusters/prod');
    await expect.poll(() => textOf('region', 'Slot a')).toContain(versions.new);
    await expect.poll(() => connectionsOn('a')).toBeGreaterThan(0);
    await screenshot(page, 'upgrade');
    await visit('#/fleets');
    await expect.poll(main).toMatch(/spring succeeded.*prod succeeded/s);
    await inspect('fleets');
    const samples = (await Promise.all(stops.splice(0).map((stop) => stop()))).flat();
    expect(samples.filter(({ failed }) => failed)).toEqual([]);
  });

  test('says when it has lost NATS or its server, and recovers', async () => {
    const alerts = () => page.getByRole('alert').allInnerTexts();
    await visit('#/');
    await baton.kill('nats-server');
    await expect.poll(alerts).toEqual([expect.stringContaining('NATS does not answer')]);
    await inspect('lost');
    await baton.up();
    await expect.poll(alerts).toEqual([]);
    await baton.client.roll('absent', { id: 'afterwards' });
    await visit('#/history');
    await expect.poll(main).toContain('afterwards');

    dashboard.kill('SIGINT');
    expect((await dashboard).exitCode).toBe(0);
    await expect.poll(alerts).toEqual([expect.stringContaining('baton dashboard does not answer')]);
    baton.env.BATON_DASHBOARD_TOKEN = url.hash.replace('#token=', '');
    expect((await serve('--port', url.port)).hash).toBe('');
    await expect.poll(alerts).toEqual([]);
  });

  test('had no error, and loaded nothing from elsewhere', () => {
    expect({ faults, origins: [...origins] }).toEqual({ faults: [], origins: [url.origin] });
  });
});

// @module-tag real
// @module-tag offline
// @module-tag ci

// The dashboard's page in real Chromium, served by its real server from a scripted client.
import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { serveDashboard } from '../../dashboard/server.ts';
import { chromiumPath, launchChromium, screenshot, violationsOn } from '../support/browser.ts';
import { cannotRun } from '../support/skips.ts';
import {
  cluster,
  event,
  haltedFleet,
  hoursAgo,
  now,
  report,
  rollingCluster,
  thirtyClusters,
  unknownCluster,
} from './scenes.ts';
import { ScriptedClient } from './scripted-client.ts';

const token = 'the-token-of-this-test';

describe.skipIf(cannotRun(!chromiumPath && 'Chromium is not installed'))('the page', () => {
  const faults = [];
  let [browser, context, page, server] = [];

  const address = (hash) => `http://127.0.0.1:${server.port}/${hash}`;
  const textOf = (role, name) => page.getByRole(role, { name, exact: true }).innerText();
  const main = () => textOf('main');
  const commands = () => page.locator('.commands code').allInnerTexts();
  const namesIn = (table) =>
    page.getByRole('table', { name: table }).locator('td:first-child a').allInnerTexts();
  const rowOf = (name) =>
    page
      .getByRole('row')
      .filter({ has: page.getByRole('link', { name, exact: true }) })
      .innerText();
  const visit = (hash) => page.goto(address(hash));

  async function serve(scene) {
    const client = new ScriptedClient(scene);
    const script = readFileSync(new URL('../../dist/page.js', import.meta.url));
    server = await serveDashboard(client, { port: 0, bindAddress: '127.0.0.1', names: [], token, script });
    return client;
  }

  async function open(hash, scene) {
    const client = await serve(scene);
    await visit(`#token=${token}`);
    await visit(hash);
    return client;
  }

  /** Nothing may be wider than a phone, a tablet or a desk's screen. */
  async function expectToFit(name) {
    for (const width of [360, 1040, 1280]) {
      await page.setViewportSize({ width, height: 720 });
      await screenshot(page, `${name}-${width}`);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBe(width);
    }
  }

  beforeAll(async () => {
    vi.setSystemTime(now);
    browser = await launchChromium();
    context = await browser.newContext({ timezoneId: 'Asia/Tokyo', locale: 'en-GB' });
    context.on('weberror', (each) => faults.push(each.error().message));
    page = await context.newPage();
  });
  afterEach(() => {
    server.close();
    expect(faults).toEqual([]);
  });
  afterAll(() => browser?.close());

  test('shows thirty clusters by version, with those that need their operator first', async () => {
    const minors = [{ minor: '1.36', newest: 'v1.36.9', atHand: [] }];
    const list = { host: 'north', distribution: 'kubernetes', fetchedAt: hoursAgo(50), minors };
    await open('#/', {
      clusters: thirtyClusters(),
      reports: [report('r1', { cluster: 'shop', login: 'roller-ci', requestedBy: 'the-boss' })],
      versions: [{ ...list, old: true, problem: 'the mirror does not answer' }],
    });
    await expect.poll(main).toMatch(/list of versions on host north is old, from 13 Jan 2027.*mirror/);
    expect(await textOf('list', 'Counts')).toMatch(
      /28\s+serving\s+1\s+not Ready\s+1\s+unknown\s+7\s+need attention\s+1\s+in an operation\s+1\s+out of support/,
    );
    expect(await namesIn('Versions')).toEqual(['1.37', '1.36', '1.35', '1.34', 'custom/0.28', 'unknown']);
    expect(await rowOf('1.36')).toMatch(/18\s+v1\.36\.8 ×14\s+v1\.36\.5 ×4\s+v1\.36\.9\s+until 28 Jun 2027/);
    expect(await rowOf('1.35')).toContain('until 28 Feb 2027 44 days left');
    expect(await rowOf('1.34')).toContain('ended 27 Oct 2026 out of support');
    expect(await rowOf('custom/0.28')).not.toContain('out of support');

    expect((await namesIn('Clusters')).slice(0, 8).join(' ')).toBe(
      'broken far shop billing edge mail search prod',
    );
    expect(await rowOf('shop')).toMatch(/Degraded.*2 of 3\s+north, east, west.*3 h ago.*by roller-ci\s*$/s);
    expect(await rowOf('billing')).toMatch(/30 h ago\s+backup failed/);
    expect(await rowOf('search')).toMatch(/3 days ago\s+backup overdue/);
    expect(await rowOf('mail')).toMatch(/open rotation\s+add-on problem/);
    expect(await rowOf('edge')).toMatch(/follows 1\.36.*channel halted/s);
    expect(await rowOf('prod')).toMatch(/backing up\s+to v1\.37\.3\s+by roller-ci, 1 queued/);
    await expectToFit('thirty');
    expect(await violationsOn(page)).toEqual([]);

    await page.getByRole('link', { name: '1.35', exact: true }).click();
    await page.getByLabel('Find').pressSequentially('staging');
    await expect.poll(() => namesIn('Clusters')).toEqual(['tenant-5']);
    await visit('#/?show=unsupported');
    await expect.poll(() => namesIn('Clusters')).toEqual(['search']);

    await visit('#/clusters/mail');
    await expect
      .poll(main)
      .toMatch(/open rotation ca: the new key is in use.*coredns was refused by a webhook/s);
    expect(await commands()).toContain('baton rotate mail ca --finish');
    await expectToFit('concerns');
  });

  test('names the login as the author, and what a request claims as a note', async () => {
    const reports = [
      report('honest', { login: 'roller-ci' }),
      report('claimed', { login: 'roller-dev', requestedBy: 'roller-ci', outcome: 'rolledBack' }),
      report('old', { login: undefined, requestedBy: 'roller-ci' }),
    ];
    await open('#/history', { reports });
    await expect.poll(() => rowOf('claimed')).toContain('roller-dev (note: roller-ci)');
    expect(await rowOf('old')).toContain('unknown (note: roller-ci)');
    await page.getByLabel('Author').selectOption('roller-ci');
    await expect.poll(() => namesIn('History')).toEqual(['honest']);
    await visit('#/history?outcome=rolled+back');
    await expect.poll(() => namesIn('History')).toEqual(['claimed']);
  });

  test('shows the version of a refused roll, and offers only commands about the roll on the page', async () => {
    const refused = { outcome: 'refused', errorCode: 'VersionSkew', error: 'it is too far ahead' };
    const aborted = { outcome: 'aborted', errorCode: 'GateFailed', error: 'no start', from: 'a', to: 'b' };
    const reports = [
      report('far', { ...refused, asked: { version: 'v1.39.0', reversible: true } }),
      report('stale', { ...refused, errorCode: 'UnexpectedVersion', asked: {} }),
      report('earlier', { ...aborted, doneAt: hoursAgo(3) }),
      report('latest', aborted),
    ];
    await open('#/history', { clusters: [cluster('prod')], reports });
    await expect.poll(() => rowOf('far')).toContain('to v1.39.0');
    for (const [id, offered] of [
      ['far', ['baton plan prod --to v1.39.0 --reversible']],
      ['stale', []],
      ['latest', ['baton logs prod --slot b']],
      ['earlier', []],
    ]) {
      await visit(`#/clusters/prod/${id}`);
      await expect.poll(main).toMatch(new RegExp(`Operation ${id}.*Report`, 's'));
      expect(await commands()).toEqual([...offered, 'baton status prod']);
      if (id === 'far') expect(await main()).toMatch(/asked for\s+v1\.39\.0/);
    }
  });

  test('shows a cluster whose host is silent as unknown, and offers nothing that would change it', async () => {
    await open('#/', { clusters: [unknownCluster('prod')], hosts: [{ name: 'south' }] });
    await expect.poll(main).toContain('It is unknown what these hosts still store: south');
    expect(await textOf('list', 'Counts')).toMatch(/0\s+not Ready\s+1\s+unknown/);
    expect(await rowOf('prod')).not.toMatch(/none|0 of/);
    await visit('#/clusters/prod');
    await expect.poll(main).toMatch(/open rotations\s+unknown\s+last backup\s+unknown/);
    expect(await main()).not.toMatch(/nowhere|empty|none/);
    expect(await commands()).toEqual(['baton hosts', 'baton doctor']);
    await expectToFit('unknown');
  });

  test('opened in an outage, says of no list that it is empty, and then recovers', async () => {
    const client = await open('#/', { connected: false, reports: [report('r1')] });
    for (const [hash, what] of [
      ['#/', 'the clusters'],
      ['#/fleets', 'the fleet rolls'],
      ['#/clusters/prod', 'the cluster'],
      ['#/history', 'the reports'],
    ]) {
      await visit(hash);
      await expect.poll(main).toContain(`Unknown: ${what} cannot be read now`);
      expect(await main()).not.toMatch(/No (operation|fleet|cluster)|how things stood/);
    }
    await visit('#/clusters/prod/r1');
    await expect.poll(main).toContain('It cannot be read: NATS does not answer');
    client.connected = true;
    await expect.poll(main).toMatch(/^Operation r1\s+succeeded/);
  });

  test('never calls the new slot leaving, unless its roll is aborted', async () => {
    const client = await open('#/clusters/prod', { clusters: [rollingCluster('prod', 'committing')] });
    const slots = async () => (await page.locator('.slot .badge').allInnerTexts()).join(' ');
    for (const [phase, activeSlot, labels] of [
      ['committing', 'a', 'serving ready'],
      ['retiring', 'b', 'leaving serving'],
      // The host was asked just before the commit, and the scheduler just after it.
      ['retiring', 'a', 'serving ready'],
      ['aborting', 'a', 'serving leaving'],
    ]) {
      client.clusters = [rollingCluster('prod', phase, { activeSlot })];
      await expect.poll(slots).toBe(labels);
    }
  });

  test('shows what a paused and a queued roll are for, and the next step of each', async () => {
    const intent = { asked: { version: 'v1.37.4' }, login: 'operator-admin', reason: 'a fix' };
    await open('#/clusters/prod', {
      clusters: [rollingCluster('prod', 'paused', { queued: ['next'] })],
      events: [event('spring', 'paused'), event('next', 'waiting', { intent })],
    });
    for (const hash of ['#/clusters/prod/spring', '#/clusters/prod']) {
      await visit(hash);
      await expect
        .poll(main)
        .toMatch(/to version\s+v1\.37\.3\s+author\s+roller-ci\s+reason\s+the spring upgrade/);
      expect(await commands()).toContain('baton promote prod --id spring');
    }
    await textOf('list', 'Phases');
    await expectToFit('paused');
    await page.getByRole('link', { name: 'next' }).click();
    await expect.poll(main).toMatch(/queued on prod, behind spring.*v1\.37\.4.*operator-admin.*a fix/s);
    expect(await commands()).toEqual(['baton abort prod --id next', 'baton watch prod']);
  });

  test('offers a halted fleet roll again with its own flags', async () => {
    await open('#/fleets', { fleets: [haltedFleet(), haltedFleet({ id: 'git', files: 30, selector: '' })] });
    await expect
      .poll(commands)
      .toEqual([
        'baton status prod',
        "baton fleet roll --selector 'env=prod,tier!=edge' --to v1.37.3 --allow-minor --wave-size 2 --roll-soak 10m --reversible",
        'baton status prod',
        'baton apply -f FILES',
      ]);
    await expectToFit('halted');
  });

  test('works under a login for some clusters, and says that fleet rolls are closed to it', async () => {
    await open('#/fleets', { isLimited: true, clusters: [cluster('prod')], reports: [report('r1')] });
    await expect.poll(main).toContain('it may not read fleet rolls');
    await visit('#/clusters/prod');
    await expect.poll(() => namesIn('History')).toEqual(['r1']);
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  test('says that a token is wrong, and keeps the right one for links in more tabs than a browser has connections', async () => {
    const client = await serve({ clusters: [cluster('prod')] });
    await visit('#/history');
    await expect.poll(main).toContain('A token is needed');
    expect(await main()).not.toContain('wrong');
    await page.getByLabel('Token').fill('mistyped');
    await page.keyboard.press('Enter');
    await expect.poll(() => textOf('alert')).toContain('The token is wrong');
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
    await expect.poll(main).toContain('No operation has ended lately');

    // A tab that is opened from outside gets nothing from the first. The others share its process, which costs less.
    const outsider = await context.newPage();
    await outsider.goto(address('#/clusters/prod'));
    await outsider.evaluate(() => [1, 2, 3, 4, 5].map(() => window.open(location.href).name));
    await expect.poll(() => context.pages().length).toBe(7);
    const tabs = context.pages().slice(1);
    client.add('reports', report('for-all-tabs'));
    for (const tab of [page, ...tabs]) await tab.getByRole('link', { name: 'for-all-tabs' }).waitFor();
    expect(client.readers).toBe(1);

    await tabs[0].getByRole('button', { name: 'Forget the token' }).click();
    await expect.poll(main).toContain('A token is needed');
    await Promise.all(tabs.map((tab) => tab.close()));
  });

  test('keeps its layout with the longest ids, names and words', async () => {
    const [id, name, word] = ['w'.repeat(64), 'm'.repeat(63), 'x'.repeat(256)];
    const asker = { login: `roller-${name}`, requestedBy: word, reason: word };
    const roll = { id: `${id.slice(1)}2`, intent: { asked: {}, ...asker } };
    await open('#/', {
      clusters: [
        rollingCluster(name, 'paused', { roll, host: name, labels: { [name]: name }, queued: [id] }),
      ],
      reports: [report(id, { cluster: name, ...asker, fromVersion: 'v1.36.8', toVersion: 'v1.37.3' })],
      fleets: [haltedFleet({ id: id.slice(16), selector: word, ...asker })],
    });
    for (const [view, hash, text] of [
      ['clusters', '#/', 'All clusters'],
      ['cluster', `#/clusters/${name}`, 'succeeded'],
      ['roll', `#/clusters/${name}/${id}`, 'Report'],
      ['fleets', '#/fleets', 'halted'],
      ['history', '#/history', 'succeeded'],
    ]) {
      await visit(hash);
      await expect.poll(main).toContain(text);
      await expectToFit(`long-${view}`);
    }
    const why = await page.locator('td:last-child').boundingBox();
    expect(why.width).toBeGreaterThan(150);
  });

  test("shows no backtick and no program's word, and each time in the viewer's zone", async () => {
    const until = '2027-01-16T02:00:00.000Z';
    const reason = `outside the maintenance windows, until ${until}. \`baton promote prod\` starts it now`;
    const legs = [{ outcome: 'rolledBack', fromVersion: 'v1.36.8', toVersion: 'v1.37.3', doneAt: until }];
    const failure = {
      outcome: 'rolledBack',
      errorCode: 'SoakFailed',
      error: `at ${until}, see \`baton logs prod\``,
    };
    await open('#/', {
      clusters: [
        rollingCluster('prod', 'backingUp', {
          roll: { until },
          message: 'run `baton up`',
          rotations: [{ of: 'ca', stage: 'accept' }],
        }),
      ],
      events: [event('spring', 'waiting', { reason }), event('spring', 'backingUp')],
      reports: [report('r1', { ...failure, action: 'catchUp', formerHosts: ['north'], legs })],
      fleets: [haltedFleet()],
    });
    for (const [hash, wanted] of [
      ['#/', /backing up/],
      ['#/history', /catch up.*rolled back.*at 16 Jan 2027, 11:00:00 GMT\+9, see baton logs prod/s],
      ['#/fleets', /shop not rolled/],
      ['#/clusters/prod/r1', /until baton finalize prod.*v1\.36\.8 → v1\.37\.3: rolled back/s],
      ['#/clusters/prod', /(16 Jan 2027, 11:00:00 GMT\+9) at the latest.*windows, until \1.*backing up/s],
    ]) {
      await visit(hash);
      await expect.poll(main).toMatch(wanted);
      expect(await main()).not.toMatch(/`|\b[a-z]+[A-Z]\w*|\d\dT\d\d/);
    }
  });
});

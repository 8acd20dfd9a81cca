// @module-tag real
// @module-tag offline

// The dashboard under a login for some clusters, on real NATS. A roll of a cluster that does not exist gives a real report.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../shared/client/client.ts';
import { eventually } from '../support/basics.ts';
import { chromiumPath, launchChromium } from '../support/browser.ts';
import { Logins } from '../support/logins.ts';
import { cannotRun } from '../support/skips.ts';

test.skipIf(cannotRun(!chromiumPath && 'Chromium is not installed'))(
  "a limited reader sees its clusters' reports with their authors, and no others",
  async () => {
    const logins = await Logins.write(undefined, { flags: ['--reader', 'team=prod,staging'] });
    onTestFinished(() => logins.destroy());
    await logins.startServer();
    logins.startService('scheduler', 'roll-scheduler');
    const admin = await Client.connect(logins.address('operator-admin'));
    onTestFinished(() => admin.close());
    await eventually(() => admin.ask('list', {}));
    await admin.roll('prod', { id: 'earlier', version: 'v1.37.3', requestedBy: 'somebody-else' });
    await admin.roll('billing', { id: 'hidden' });

    const dashboard = logins.run('reader-team', 'dashboard', '--json');
    onTestFinished(() => void dashboard.kill());
    const [line] = await once(createInterface(dashboard.stdout), 'line');
    const browser = await launchChromium();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const main = () => page.getByRole('main').innerText();
    const follow = (name) => page.getByRole('link', { name, exact: true }).click();
    await page.goto(JSON.parse(line).url);

    await follow('History');
    await expect.poll(main).toMatch(/earlier.*to v1\.37\.3\s+operator-admin \(note: somebody-else\)/s);
    await admin.roll('billing', { id: 'also-hidden' });
    await admin.roll('staging', { id: 'later' });
    await expect.poll(main).toContain('later');
    expect(await main()).not.toMatch(/hidden|billing|feed is lost/);

    await follow('earlier');
    await expect.poll(main).toMatch(/UnknownCluster.*author\s+operator-admin/s);
    await page.goto(page.url().replace('prod/earlier', 'billing/hidden'));
    await expect.poll(main).toContain('It cannot be read');
    await follow('Fleet rolls');
    await expect.poll(main).toContain('it may not read fleet rolls');
    expect(await page.getByRole('alert').count()).toBe(0);
  },
);

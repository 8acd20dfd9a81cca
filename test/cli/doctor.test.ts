// @module-tag real
// @module-tag offline
// @module-tag ci

import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { Installation, versions } from '../support/installation.ts';
import { programsOf, standIns } from '../support/programs.ts';

const baton = new Installation();
afterAll(() => baton.destroy());

async function examine() {
  const { exitCode, stdout } = await baton.run('doctor', '--json');
  const findings = JSON.parse(stdout);
  const troubles = findings.filter(({ status }) => status !== 'ok');
  expect(troubles.filter(({ remedy }) => !remedy)).toEqual([]);
  return {
    exitCode,
    checks: findings.map(({ check }) => check),
    troubles: Object.fromEntries(troubles.map((each) => [each.check, `${each.found}: ${each.remedy}`])),
  };
}

describe('baton doctor', () => {
  let removePrograms;

  it('says to run baton up, and where the config is wrong', async () => {
    writeFileSync(baton.layout.path('config.yaml'), 'bonds: {}\n');
    expect(await examine()).toMatchObject({
      exitCode: 1,
      troubles: {
        config: expect.stringContaining('line 1: unknown field "bonds"'),
        nats: expect.stringContaining('run `baton up`'),
      },
    });
  });

  it('finds nothing wrong with a sound host', async () => {
    const dir = baton.layout.path('programs');
    const real = await programsOf('kubernetes', versions.old);
    removePrograms = standIns(dir, real, { 'kube-scheduler': ':' });
    baton.configure({ programDirs: [dir] });
    await baton.up();
    await baton.apply({ name: 'prod', stack: ['store', 'front', 'server'] });
    expect(await examine()).toEqual({
      exitCode: 0,
      checks: [
        'config',
        'programs',
        'ports',
        'clusters',
        'permissions',
        'disk',
        'memory',
        'namespaces',
        'nats',
        'services',
        'login',
        'jetstream',
        'sync',
        'clock',
      ],
      troubles: {},
    });
  });

  it('finds a lost program, open keys, a dead service and a taken port', async () => {
    removePrograms();
    chmodSync(baton.layout.cluster('prod', 'pki'), 0o755);
    await baton.kill('front-agent');
    await baton.kill('relay');
    const stranger = createServer().listen(baton.record('prod').front.port, '127.0.0.1');
    onTestFinished(() => void stranger.close());
    await once(stranger, 'listening');
    expect(await examine()).toMatchObject({
      exitCode: 1,
      troubles: {
        programs: expect.stringContaining('kube-scheduler is gone'),
        permissions: expect.stringContaining('chmod 700'),
        services: expect.stringContaining('no answer from front-agent on'),
        ports: expect.stringContaining('EADDRINUSE'),
      },
    });
  });
});

// @module-tag real
// @module-tag offline

// The README's commands as they stand, and then the terminal as a new user meets it.
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { exampleText, withTestVersions } from '../support/examples.ts';
import { Installation } from '../support/installation.ts';
import { checkout, copySources, offlineNpm } from '../support/package.ts';

const readme = withTestVersions(readFileSync(join(checkout, 'README.md'), 'utf8'));
const blockUnder = (heading) =>
  new RegExp(`## ${heading}\\n.*?\`\`\`\\w+\\n(.*?)\`\`\``, 's').exec(readme)[1];
const firstScreen = /```console\n(.*?)```/s
  .exec(readme)[1]
  .split('\n')
  .filter((line) => !['', '...'].includes(line.trim()));
/** Output without what differs between runs: ids, ports, the emulated minor and the widths of columns. */
const steady = (text) => text.replace(/\d{8}T\d{6}-\w+|port \d+|1\.\d+, until/g, 'X').replace(/ +/g, ' ');

const baton = new Installation();
const cwd = mkdtempSync(join(tmpdir(), 'baton-readme-'));
const shell = (script, options = {}) =>
  execa('bash', ['-e', '-O', 'expand_aliases', '-c', script], {
    cwd,
    all: true,
    ...options,
    env: { ...baton.env, ...offlineNpm, PATH: `${cwd}:${process.env.PATH}`, ...options.env },
  });
const onTerminal = (command, env) =>
  shell(`exec script -qec 'exec ${command}' /dev/null`, {
    env: { TERM: 'xterm', NO_COLOR: '', ...env },
    reject: false,
  });

beforeAll(async () => {
  await copySources(cwd);
  writeFileSync(join(cwd, 'deploy/kubernetes.yaml'), exampleText('kubernetes'));
  symlinkSync('dist/baton.js', join(cwd, 'baton'));
});
afterAll(async () => {
  await baton.destroy();
  rmSync(cwd, { recursive: true });
});

test('"Run a cluster" upgrades it, goes back, and prints what the first screen shows', {
  tags: 'ci',
}, async () => {
  const { stdout, stderr } = await shell(blockUnder('Run a cluster'));
  expect(stdout).toMatch(/would go ahead.*v1\.33\.4 -> v1\.34\.3.*v1\.34\.3 -> v1\.33\.4.*prod is Ready/s);
  for (const line of firstScreen) {
    if (line.startsWith('$ ')) expect(blockUnder('Run a cluster')).toContain(line.slice(2));
    else expect(steady(stdout)).toContain(steady(line));
  }
  expect(stderr).not.toContain('\x1b');
  expect(readFileSync(join(cwd, 'prod.kubeconfig'), 'utf8')).toContain('client-key-data');
});

test('"Roll from any NATS client" prints the report', { tags: 'ci' }, async () => {
  writeFileSync(join(cwd, 'roll.mjs'), blockUnder('Roll from any NATS client'));
  expect((await shell('eval "$(baton env)"; node roll.mjs')).stdout).toContain("outcome: 'succeeded'");
});

test('on a terminal the phase counts up, and Ctrl-C leaves the roll running', async () => {
  const roll = onTerminal('baton roll prod --id live --pause');
  let shown = '';
  roll.stdout.on('data', (chunk) => (shown += chunk));
  await expect.poll(() => shown).toMatch(/0\.\ds {2}placing.*1\.\ds {2}placing/s);
  roll.stdin.write('\x03');
  expect((await roll).stdout).toContain('follow it with `baton roll prod --id live`');
  expect(shown).toContain('\x1b[36m');

  const { stdout, exitCode } = await onTerminal('baton abort prod', { NO_COLOR: '1' });
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining('roll live of prod: aborted')]);
  expect(stdout.replaceAll('\x1b[K', '')).not.toContain('\x1b');
});

test.each([
  ['baton stauts', 'Did you mean status?'],
  ['baton status prdo', 'did you mean "prod"?'],
  ['baton kubeconfig prd', 'did you mean "prod"?'],
  ['baton roll prods', 'did you mean "prod"?'],
  ['baton roll prod --soke 1m', 'Did you mean --soak?'],
  ['sed s/version/verison/ deploy/kubernetes.yaml | baton apply -f -', 'did you mean "version"?'],
])('`%s` gets a hint', async (command, hint) => {
  expect(await shell(command, { reject: false })).toMatchObject({
    failed: true,
    all: expect.stringContaining(hint),
  });
});

test("bash completes a cluster's name", async () => {
  const script =
    'eval "$(baton completion bash)"; COMP_WORDS=(baton roll p); COMP_CWORD=2; _baton; echo $COMPREPLY';
  expect((await shell(script)).stdout).toBe('prod');
});

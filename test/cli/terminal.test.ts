import { afterEach, describe, expect, test, vi } from 'vitest';
import { program } from '../../cli/program.ts';
import { complete, files } from '../../cli/terminal/complete.ts';
import { LiveSteps } from '../../cli/terminal/live-steps.ts';
import { factsOf } from '../../shared/client/report-facts.ts';
import { meantBy } from '../../shared/contract/spelling.ts';

const leavesOf = (command, path = []) =>
  command.commands.length === 0
    ? [[path.join(' '), command]]
    : command.commands.flatMap((each) => leavesOf(each, [...path, each.name()]));

test.each(leavesOf(await program()))(
  'the help of baton %s has examples, which are calls of it',
  async (name, command) => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = help.split('Examples:\n')[1].trim().split('\n');
    for (const line of examples) {
      const [, ...words] = line.match(/"[^"]*"|\S+/g);
      const baton = await program(words);
      const called = [];
      for (const [path, leaf] of leavesOf(baton)) leaf.action(() => void called.push(path));
      await baton.parseAsync(words, { from: 'user' });
      expect(called).toEqual([name]);
    }
  },
);

test.each([
  ['rol', ['roll', 'rollback']],
  ['host upgrade --w', ['--wait']],
  ['fleet p', ['pause']],
  ['roll pr', ['prod', 'preview']],
  ['cancel st', ['staging']],
  ['roll --to v1.34.3 --now s', ['staging']],
  ['roll prod ', []],
  ['roll prod --can', ['--canary', '--canary-for']],
  ['apply -f ', [files]],
  ['service t', ['tenant-watcher']],
  ['host install --role s', ['scheduler']],
  ['nonsense ', []],
])('"baton %s" completes', async (line, expected) => {
  expect(
    await complete(
      await program(['completion', 'bash', '--', ...line.split(' ')]),
      line.split(' '),
      async () => ['prod', 'preview', 'staging'],
    ),
  ).toEqual(expected);
});

test.each([
  ['prdo', 'prod'],
  ['pro', 'prod'],
  ['stagging', 'staging'],
  ['Dsn_File', 'dsnFile'],
  ['prod', undefined],
  ['b', undefined],
  ['other', undefined],
])('%s is a slip for %s', (given, meant) => {
  expect(meantBy(given, ['a', 'prod', 'staging', 'dsnFile'])).toBe(meant);
});

describe('live steps', () => {
  afterEach(() => {
    vi.useRealTimers();
    vi.unstubAllEnvs();
  });

  function show(noColor) {
    vi.useFakeTimers({ now: 0 });
    vi.stubEnv('NO_COLOR', noColor);
    const written = [];
    const steps = new LiveSteps({ columns: 30, write: (text) => written.push(text.replace('\r\x1b[K', '')) });
    steps.begin('placing: \x1b[2J and more than fits\nin a line', 0);
    vi.advanceTimersByTime(200);
    steps.begin('retiring', 250);
    steps.end(90_250);
    vi.advanceTimersByTime(1000);
    return written;
  }

  test('count up on one line, and leave each step with its time', () => {
    expect(show('1')).toEqual([
      '   0.0s  placing: \\x1b[2J and',
      '   0.1s  placing: \\x1b[2J and',
      '   0.2s  placing: \\x1b[2J and',
      '   0.3s  placing: \\x1b[2J and more than fits in a line\n',
      '   0.0s  retiring',
      '  1m30s  retiring\n',
    ]);
  });

  test('have colour unless NO_COLOR is set', () => {
    expect(show('')[0]).toContain('\x1b[36m');
  });
});

test.each([
  ['succeeded', true],
  ['aborted', false],
  ['rolledBack', false],
])('the report of a reversible upgrade that has ended as %s asks for a finalize: %s', (outcome, asks) => {
  const facts = factsOf({ cluster: 'prod', outcome, emulates: '1.36' });
  expect(facts.flat().join().includes('baton finalize prod')).toBe(asks);
});

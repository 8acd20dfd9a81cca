import { expect, test } from 'vitest';
import { program } from '../../cli/program.ts';
import { commandsPage } from '../../scripts/reference/commands.ts';

const loadedBy = async (line) =>
  (await program(line.split(' '))).commands
    .flatMap((each) => [each, ...each.commands])
    .filter((each) => each.summary())
    .map((each) => each.name());

test.each([
  ['--version', []],
  ['service front-agent', ['service']],
  ['cancel prod', ['abort']],
  ['host upgrade --wait 1m', ['upgrade']],
  ['completion bash -- roll --t', ['completion', 'roll']],
])('baton %s loads only the verbs that it needs', async (line, verbs) => {
  expect(await loadedBy(line)).toEqual(verbs);
});

test('the reference has each command, with a sentence for each flag, and examples', async () => {
  const sections = commandsPage().split('\n### ');
  for (const top of (await program()).commands)
    for (const command of top.commands.length > 0 ? top.commands : [top]) {
      const call = ['baton', ...new Set([top, command].map((each) => each.name()))].join(' ');
      const section = sections.find((each) => each.startsWith(`${call}\n`));
      expect(section).toContain(`For example:\n\n\`\`\`sh\n${call}`);
      for (const { flags, description } of command.options) {
        expect(description).toMatch(/^[A-Z].*\.$/);
        expect(section).toContain(`| \`${flags}\` | ${description}`);
      }
    }
});

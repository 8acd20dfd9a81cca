// A message or a page that tells users to run a command must name one that exists.
import { readFileSync } from 'node:fs';
import { execaSync } from 'execa';
import { expect, test } from 'vitest';
import { program } from '../../cli/program.ts';
import { checkout } from '../support/package.ts';

const baton = await program();

/** What the command line would refuse in the words after `baton`. Arguments are not judged, since most are placeholders. */
function unknownIn(line) {
  const words = line.split(' ');
  let command = baton;
  for (const word of words) {
    if (command.commands.length === 0 || !/^[a-z][a-z-]*$/.test(word)) break;
    command = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    if (!command) return [word];
  }
  if (command.commands.length > 0) return [];
  const known = ['--help', ...command.options.map(({ long }) => long)];
  return words.filter((word) => /^--[a-z-]+$/.test(word) && !known.includes(word));
}

test('an unknown verb or flag is found', () => {
  expect(['install', 'host stall', 'roll prod --soke 1m', 'host install --login x'].map(unknownIn)).toEqual([
    ['install'],
    ['stall'],
    ['--soke'],
    [],
  ]);
});

test('each command that the source or the manual quotes has that verb and those flags', () => {
  const places = ['cli', 'services', 'shared', 'dashboard', 'deploy', 'docs/*.md', 'README.md'];
  const files = execaSync('git', ['ls-files', ...places], { cwd: checkout, lines: true }).stdout;
  const quoted = files.flatMap((file) =>
    [...readFileSync(`${checkout}/${file}`, 'utf8').matchAll(/(?:`|^(?:\$ )?)baton ([^`\\\n#|']+)/gm)].map(
      ([, line]) => ({ file, line }),
    ),
  );
  expect(quoted.length).toBeGreaterThan(500);
  expect(quoted.filter(({ line }) => unknownIn(line).length > 0)).toEqual([]);
});

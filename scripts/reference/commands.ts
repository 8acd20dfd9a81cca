// The manual's reference of commands, made from the same definitions as `--help`.
import type { Argument, Command, Option } from 'commander';
import { program } from '../../cli/program.ts';
import { code, generatedNotice, table } from './markdown.ts';

const baton = await program();

const introduction = `# Commands

This page lists every command with its flags. \`baton COMMAND --help\` prints the same text.

Results go to standard output, and progress goes to standard error. A command exits with 0 when it is done. It exits with 1 if the
work was refused or failed, if Baton is not running, or if the output could not be written. It exits with 2 if the call was wrong,
for example when a flag that takes one value is given two.

With \`--json\`, standard output holds JSON and nothing else. On a terminal, a roll's present phase counts its time; elsewhere each phase
is a plain line. \`NO_COLOR\` turns colour off. Commands use the host's own NATS, unless you [name another](../how-to/nats.md).

To have your shell complete commands, flags and cluster names, add its line to its start-up file:

\`\`\`sh
eval "$(baton completion bash)"
eval "$(baton completion zsh)"     # after compinit
baton completion fish | source
\`\`\``;

const fenced = (text: string): string => `\`\`\`sh\n${text}\n\`\`\``;

function meaningOf(input: Argument | Option): string {
  return [
    input.description,
    input.argChoices && `One of ${input.argChoices.map(code).join(', ')}.`,
    input.defaultValue !== undefined && `The default is ${input.defaultValue}.`,
    'mandatory' in input && input.mandatory && 'Required.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Commander gives the text after a help only by writing the help. */
function examplesOf(command: Command): string {
  let help = '';
  command
    .configureOutput({
      writeOut: (text) => {
        help += text;
      },
    })
    .outputHelp();
  return (help.split('\nExamples:\n')[1] ?? '').replace(/^ +/gm, '').trim();
}

function blocksOf(command: Command, parent: string): string[] {
  const call = `${parent} ${command.name()}`;
  if (command.commands.length > 0) return command.commands.flatMap((each) => blocksOf(each, call));
  const rows = [
    ...command.registeredArguments.map((each) => [code(each.name()), meaningOf(each)]),
    ...command.options.map((each) => [code(each.flags), meaningOf(each)]),
  ];
  const aliases = command.aliases().map((alias) => ` ${code(`${parent} ${alias}`)} does the same.`);
  return [
    `### ${call}`,
    fenced(`${call} ${command.usage()}`),
    command.description() + aliases.join(''),
    ...(rows.length > 0 ? [table(['Argument or flag', 'Meaning'], rows)] : []),
    'For example:',
    fenced(examplesOf(command)),
  ];
}

export function commandsPage(): string {
  const headings = [...new Set(baton.commands.map((command) => command.helpGroup()))];
  const sections = headings.flatMap((heading) => [
    `## ${heading.replace(/:$/, '')}`,
    ...baton.commands
      .filter((each) => each.helpGroup() === heading)
      .flatMap((each) => blocksOf(each, 'baton')),
  ]);
  return `${[generatedNotice, introduction, ...sections].join('\n\n')}\n`;
}

import type { Command, Option } from 'commander';

/** Asks the shell for its own completion of paths. */
export const files = '<files>';

const optionNamed = (command: Command, word: string): Option | undefined =>
  command.options.find(({ long, short }) => word === long || word === short);

function choicesOf({ argChoices, flags }: Option): readonly string[] {
  return argChoices ?? (/<(file|dir|path)(\.{3})?>/.test(flags) ? [files] : []);
}

async function candidates(
  root: Command,
  before: string[],
  typed: string,
  clusters: () => Promise<string[]>,
): Promise<readonly string[]> {
  let [command, position] = [root, 0];
  let awaitsValue: Option | undefined;
  for (const word of before) {
    if (awaitsValue) awaitsValue = undefined;
    else if (word.startsWith('-'))
      awaitsValue = [optionNamed(command, word)].find((option) => option?.required);
    else {
      const next = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
      [command, position] = next ? [next, 0] : [command, position + 1];
    }
  }
  const help = command.createHelp();
  if (awaitsValue) return choicesOf(awaitsValue);
  if (typed.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0)
    return position > 0 ? [] : help.visibleCommands(command).map((each) => each.name());
  const argument = command.registeredArguments[position];
  return argument?.argChoices ?? (argument?.name() === 'name' ? clusters() : []);
}

/** What the last of `words`, which follow `baton` on a command line, could become. */
export async function complete(
  root: Command,
  words: string[],
  clusters: () => Promise<string[]>,
): Promise<string[]> {
  const typed = words.at(-1) ?? '';
  const all = await candidates(root, words.slice(0, -1), typed, clusters);
  return all.filter((word) => word === files || word.startsWith(typed));
}

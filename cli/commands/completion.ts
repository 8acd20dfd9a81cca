import { Argument, type Command } from 'commander';
import { complete, files } from '../terminal/complete.ts';
import type { Verb } from '../terminal/verb.ts';

/** Each script asks `baton completion SHELL -- WORDS`, so it never goes out of date. */
const scripts = {
  bash: `_baton() {
  mapfile -t COMPREPLY < <(baton completion bash -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  if [[ \${COMPREPLY[0]-} == '${files}' ]]; then
    COMPREPLY=()
    compopt -o default
  fi
}
complete -F _baton baton`,
  zsh: `_baton() {
  local -a found
  found=(\${(f)"$(baton completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $found[1] == '${files}' ]]; then _files; else compadd -a found; fi
}
compdef _baton baton`,
  fish: `function __baton
  set -l typed (commandline -ct)
  set -l found (baton completion fish -- (commandline -opc)[2..] "$typed" 2>/dev/null)
  if test "$found" = '${files}'; __fish_complete_path "$typed"; else; string join \\n -- $found; end
end
complete -c baton -f -a '(__baton)'`,
};

async function run(
  shell: keyof typeof scripts,
  words: string[],
  _: unknown,
  command: Command,
): Promise<void> {
  if (words.length === 0) return console.log(scripts[shell]);
  const clusters = async (): Promise<string[]> =>
    (await import('../terminal/cluster-names.ts')).knownClusters();
  for (const word of await complete(command.parent ?? command, words, clusters)) console.log(word);
}

export const verb: Verb = {
  summary: 'print the script that completes commands, flags and clusters',
  description:
    "Prints a script that makes your shell complete Baton's commands, flags and cluster names. Load it from your shell's start-up file.",
  arguments: [
    new Argument('<shell>', 'Your shell.').choices(['bash', 'zsh', 'fish']),
    new Argument('[words...]', 'The command line so far. Only the script passes this.'),
  ],
  examples: ['bash'],
  run,
};

import { Argument, Option } from 'commander';

/** What each file in commands/ exports as `verb`. */
export interface Verb {
  /** A few words, for the list of commands. */
  summary: string;
  /** Whole sentences, for the verb's own help and for the manual. */
  description: string;
  arguments?: Argument[];
  flags?: Option[];
  /** What follows the verb in each example. */
  examples: string[];
  /** Called with the arguments, then the flags. */
  run: (...args: never[]) => Promise<void>;
}

export const clusterArgument = new Argument('<name>', "The cluster's name.");
export const json = new Option('--json', 'Print the result as JSON, and nothing else, on standard output.');
export const local = new Option('--local', "Work without NATS. Run the command on the cluster's own host.");

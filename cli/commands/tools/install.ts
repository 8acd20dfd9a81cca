import { Argument } from 'commander';
import { readHostConfig } from '../../../shared/host/config.ts';
import { ownLayout } from '../../../shared/host/supervisor/owner.ts';
import { hostTools } from '../../../shared/host/tools.ts';
import { untilInterrupted } from '../../../shared/system/caller.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import {
  ensureTool,
  type Tool,
  type ToolName,
  toolNamed,
  toolNames,
  type Want,
} from '../../../shared/tools/index.ts';
import { type JsonOption, print, progress } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';
import { describeTools } from './list.ts';

const usual: ToolName[] = ['kubernetes', 'kine', 'etcd', 'etcdutl', 'postgres', 'nats-server'];

/** `kubernetes@v1.37.3`, or the same as two words. */
function parseWants(words: string[]): Want[] {
  const wants: Want[] = [];
  for (const word of words.flatMap((each) => each.split(/[@=]/))) {
    const name = toolNamed(word);
    const last = wants.at(-1);
    if (name) wants.push({ name });
    else if (last && !last.version && /^v?\d/i.test(word)) last.version = word;
    else
      throw new BatonError(
        'BadRequest',
        `"${word}" is not a program that Baton runs: expected NAME or NAME@VERSION, with one of ${toolNames.join(', ')}`,
      );
  }
  return wants;
}

async function run(words: string[], options: JsonOption): Promise<void> {
  const wants = parseWants(words.length > 0 ? words : usual);
  const settings = hostTools(readHostConfig(await ownLayout()));
  const signal = untilInterrupted();
  const tools: Tool[] = [];
  for (const want of wants) tools.push(await ensureTool(want, settings, { signal, onProgress: progress }));
  print(options, tools, () => describeTools(tools));
}

export const verb: Verb = {
  summary: 'fetch programs, each NAME or NAME@VERSION (default: all that the demo needs)',
  description:
    "Fetches programs into this host's cache, so that a later roll does not have to wait for them.",
  arguments: [
    new Argument(
      '[programs...]',
      'Each is NAME or NAME@VERSION. By default, all that the demo needs are fetched.',
    ),
  ],
  flags: [json],
  examples: ['', 'kubernetes@v1.37.3 etcd'],
  run,
};

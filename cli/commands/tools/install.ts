import { Argument } from 'commander';
import { tryParseMinor } from '../../../shared/contract/version.ts';
import { listedDistribution } from '../../../shared/contract/version-list.ts';
import { readHostConfig } from '../../../shared/host/config.ts';
import { ownLayout } from '../../../shared/host/supervisor/owner.ts';
import { hostTools } from '../../../shared/host/tools.ts';
import { resolveVersion } from '../../../shared/host/versions.ts';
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
  const layout = await ownLayout();
  const config = readHostConfig(layout);
  const settings = hostTools(config);
  const signal = untilInterrupted();
  const tools: Tool[] = [];
  for (const { name, version: asked } of wants) {
    const minor = listedDistribution.safeParse(name).success && tryParseMinor(asked ?? '');
    const version = minor
      ? await resolveVersion({ layout, config, tools: settings }, { distribution: name }, minor, progress)
      : asked;
    tools.push(await ensureTool({ name, version }, settings, { signal, onProgress: progress }));
  }
  print(options, tools, () => describeTools(tools));
}

export const verb: Verb = {
  summary: 'fetch programs, each NAME or NAME@VERSION (default: all that the demo needs)',
  description:
    "Fetches programs into this host's cache, so that a later roll does not have to wait for them.",
  arguments: [
    new Argument(
      '[programs...]',
      'Each is NAME or NAME@VERSION. For Kubernetes and k3s, a minor such as 1.36 means its newest patch. By default, all that the demo needs are fetched.',
    ),
  ],
  flags: [json],
  examples: ['', 'kubernetes@v1.37.3 etcd'],
  run,
};

import { dirname } from 'node:path';
import { readHostConfig } from '../../../shared/host/config.ts';
import { ownLayout } from '../../../shared/host/supervisor/owner.ts';
import { hostTools } from '../../../shared/host/tools.ts';
import { listTools, type Tool } from '../../../shared/tools/index.ts';
import { type JsonOption, print, table } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export function describeTools(tools: Tool[]): string {
  if (tools.length === 0) return 'No programs yet: `baton tools install` fetches them.';
  const rows = tools.map(({ name, version, origin, programs }) => [
    name,
    version,
    origin,
    dirname(Object.values(programs)[0] ?? ''),
  ]);
  return table([['NAME', 'VERSION', 'FROM', 'DIRECTORY'], ...rows]);
}

async function run(options: JsonOption): Promise<void> {
  const tools = await listTools(hostTools(readHostConfig(await ownLayout())));
  print(options, tools, () => describeTools(tools));
}

export const verb: Verb = {
  summary: 'list the programs that are at hand',
  description: 'Lists the programs that this host already has, with their versions and where they came from.',
  flags: [json],
  examples: [''],
  run,
};

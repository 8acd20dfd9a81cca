import { withClient } from '../../../shared/client/with-client.ts';
import type { ChannelStatus } from '../../../shared/contract/channel.ts';
import { describeHalt } from '../../terminal/channel.ts';
import type { JsonOption } from '../../terminal/output.ts';
import { print, table } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';

function describe({ name, halt, clusters, warnings }: ChannelStatus): string {
  const rows = clusters.map(({ cluster, version, newest, state, reason }) => [
    cluster,
    version,
    newest,
    state,
    reason ?? '',
  ]);
  return [
    halt ? describeHalt(name, halt) : `channel ${name}`,
    ...(halt?.roll ? [`\`baton roll ${halt.cluster} --id ${halt.roll}\` shows the whole report.`] : []),
    ...warnings.map((warning) => `warning: ${warning}`),
    ...(rows.length > 0 ? ['', table([['CLUSTER', 'VERSION', 'NEWEST', 'STATE', ''], ...rows])] : []),
  ].join('\n');
}

async function run(options: JsonOption): Promise<void> {
  const channels = await withClient((client) => client.ask('channels', {}));
  print(options, channels, () => channels.map(describe).join('\n\n') || 'No cluster follows a channel.');
  if (channels.some(({ halt }) => halt)) process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'show each channel, and what its clusters wait for',
  description:
    'Shows each channel, and for each of its clusters whether it has the newest patch, or what it waits for. It exits with 1 if a channel has halted.',
  flags: [json],
  examples: [''],
  run,
};

import { parseInput } from '../../shared/contract/parse.ts';
import { logQuery } from '../../shared/contract/status.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(
  name: string,
  options: JsonOption & { member?: string; slot?: string; lines: string },
): Promise<void> {
  const query = {
    cluster: clusterName(name),
    ...parseInput(logQuery, { ...options, lines: Number(options.lines) }, 'BadRequest'),
  };
  const logs = await withClient((client) => client.ask('logs', query));
  print(options, logs, () =>
    logs
      .map((log) => [`==> ${log.name}${log.slot ? ` (slot ${log.slot})` : ''} <==`, ...log.lines].join('\n'))
      .join('\n\n'),
  );
}

import { join } from 'node:path';
import { Option } from 'commander';
import { eject } from '../../shared/host/eject/eject.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { shellWord } from '../../shared/system/shell.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption & { out: string }): Promise<void> {
  const layout = localLayout();
  const { dir, members, needs } = await eject(layout, localRecord(layout, name), options.out);
  print(options, { name, dir, members, needs }, () =>
    [
      `${dir} can run ${name} without Baton. Nothing has been stopped. To move over:`,
      `  baton delete ${name}`,
      `  ${shellWord(join(dir, 'run.sh'))}`,
      `Once it serves, \`baton delete ${name} --purge\` removes Baton's copy. Its certificates last a year from each member's last start.`,
      'It still needs these files:',
      ...needs.map((path) => `  ${path}`),
    ].join('\n'),
  );
}

export const verb: Verb = {
  summary: 'write the commands and files that run a cluster without Baton',
  description:
    "Writes the scripts and files that run a cluster without Baton, and prints how to move over. It stops nothing. Run it on the cluster's host.",
  arguments: [clusterArgument],
  flags: [
    new Option(
      '-o, --out <dir>',
      'The directory to write to, which must be new or empty.',
    ).makeOptionMandatory(),
    json,
  ],
  examples: ['prod --out ./prod-by-hand'],
  run,
};

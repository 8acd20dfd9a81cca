import { withClient } from '../../shared/client/with-client.ts';
import { portableYaml } from '../../shared/kube/yaml.ts';
import { clusterName } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption): Promise<void> {
  const cluster = clusterName(name);
  const spec = await withClient((client) => client.ask('get', { cluster }));
  print(options, spec, () => portableYaml(spec).trimEnd());
}

export const verb: Verb = {
  summary: 'print the spec that serves',
  description: 'Prints the spec that the cluster serves now, as a cluster file that `baton apply` accepts.',
  arguments: [clusterArgument],
  flags: [json],
  examples: ['prod'],
  run,
};

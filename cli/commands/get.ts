import { portableYaml } from '../../shared/kube/yaml.ts';
import { clusterName, withClient } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(name: string, options: JsonOption): Promise<void> {
  const cluster = clusterName(name);
  const spec = await withClient((client) => client.ask('get', { cluster }));
  print(options, spec, () => portableYaml(spec).trimEnd());
}

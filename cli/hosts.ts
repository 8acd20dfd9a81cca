import { dnsLabel } from '../shared/contract/fields.ts';
import { parseInput } from '../shared/contract/parse.ts';
import { BatonError } from '../shared/errors.ts';
import { withClient } from './context.ts';
import { type JsonOption, print, table } from './output.ts';

export async function run(
  action: string | undefined,
  name: string | undefined,
  options: JsonOption,
): Promise<void> {
  if (action && !name) throw new BatonError('BadRequest', `name the host: baton hosts ${action} HOST`);
  const hosts = await withClient(async (client) => {
    if (action)
      await client.ask('cordon', {
        host: parseInput(dnsLabel, name, 'BadRequest'),
        cordoned: action === 'cordon',
      });
    return client.ask('hosts', {});
  });
  const rows = hosts.map((host) => [
    host.name,
    `${host.up ? 'up' : 'down'}${host.cordoned ? ', cordoned' : ''}`,
    host.availableBytes && `${(host.availableBytes / 2 ** 30).toFixed(1)} GB`,
    host.clusters.join(', ') || undefined,
  ]);
  print(options, hosts, () =>
    rows.length > 0
      ? table([['HOST', 'STATE', 'FREE', 'CLUSTERS'], ...rows])
      : 'No hosts: `baton up` starts one.',
  );
}

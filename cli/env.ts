import { busAddress } from '../shared/bus/address.ts';
import { localLayout, withClient } from './context.ts';
import { type JsonOption, print } from './output.ts';

export async function run(options: JsonOption): Promise<void> {
  const address = busAddress(localLayout(), 'operator', {});
  // A login for a NATS that is not running would only move the error elsewhere.
  await withClient(async () => {}, address);
  const variables = { NATS_URL: address.url, NATS_USER: address.user, NATS_PASSWORD: address.password };
  print(
    options,
    variables,
    () =>
      `export ${Object.entries(variables)
        .map((pair) => pair.join('='))
        .join(' ')}`,
  );
}

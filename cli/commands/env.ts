import { busAddress } from '../../shared/bus/address.ts';
import { busVariables } from '../../shared/bus/options.ts';
import { exportLine } from '../../shared/system/shell.ts';
import { localLayout, withClient } from '../terminal/arguments.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(options: JsonOption): Promise<void> {
  const address = busAddress(localLayout(), 'operator', { BATON_NATS_LOGIN: process.env.BATON_NATS_LOGIN });
  // A login for a NATS that is not running would only move the error elsewhere.
  await withClient(async () => {}, address);
  const variables = Object.fromEntries(
    Object.entries(address).flatMap(([setting, value]) =>
      value ? [[busVariables[setting as keyof typeof busVariables], value]] : [],
    ),
  );
  print(options, variables, () => exportLine(variables));
}

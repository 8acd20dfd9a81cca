import { busAddress } from '../../shared/bus/address.ts';
import { busVariables } from '../../shared/bus/options.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { exportLine } from '../../shared/system/shell.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(options: JsonOption): Promise<void> {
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

export const verb: Verb = {
  summary: "print the operator's NATS login, for eval",
  description:
    "Prints the operator's NATS login as shell variables, for `eval`. Other NATS clients can then talk to Baton.",
  flags: [json],
  examples: ['--json'],
  run,
};

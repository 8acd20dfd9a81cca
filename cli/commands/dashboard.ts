import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import * as z from 'zod';
import { serveDashboard } from '../../dashboard/server.ts';
import { port, serverName, text } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { entryPoint } from '../../shared/system/own-package.ts';
import { loopback } from '../../shared/system/ports.ts';
import { untilAborted } from '../../shared/system/time.ts';
import { untilInterrupted, withClient } from '../terminal/arguments.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';

const flags = z.object({
  port: text('a port', /^\d+$/).transform(Number).pipe(port).optional(),
  bindAddress: text('an IP address', (value) => z.union([z.ipv4(), z.ipv6()]).safeParse(value).success),
  allowHost: z.array(serverName).default([]),
});

const environment = z.object({
  BATON_DASHBOARD_TOKEN: z
    .string()
    .regex(/^[\w-]{16,256}$/, { error: 'expected 16 to 256 letters, digits, "_" or "-"' })
    .optional(),
});

export async function run(options: JsonOption): Promise<void> {
  const { port = 0, bindAddress, allowHost } = parseInput(flags, options, 'BadRequest');
  const own = parseInput(environment, process.env, 'BadConfig').BATON_DASHBOARD_TOKEN;
  const token = own ?? randomBytes(24).toString('base64url');
  const script = readFileSync(entryPoint('page')[1]);
  const signal = untilInterrupted();

  await withClient(async (client) => {
    const server = await serveDashboard(client, { port, bindAddress, names: allowHost, token, script });
    const address = ['0.0.0.0', '::'].includes(bindAddress) ? loopback : bindAddress;
    // A token that was given may be a lasting one, and this line may go to a log.
    const url = `http://${isIPv6(address) ? `[${address}]` : address}:${server.port}/${own ? '' : `#token=${token}`}`;
    if (!/^(127\.|::1$)/.test(bindAddress))
      progress('The page has no TLS, so its token crosses the network in the clear.');
    print(options, { url }, () => `The dashboard is at ${url}\nCtrl-C stops it.`);
    await untilAborted(signal);
    server.close();
  });
}

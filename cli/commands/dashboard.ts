import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { Option } from 'commander';
import * as z from 'zod';
import { serveDashboard } from '../../dashboard/server.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { port, serverName, text } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { entryPoint } from '../../shared/system/own-package.ts';
import { loopback } from '../../shared/system/ports.ts';
import { untilAborted } from '../../shared/system/time.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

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

async function run(options: JsonOption): Promise<void> {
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

export const verb: Verb = {
  summary: 'serve a live web page of the clusters and their rolls',
  description:
    'Serves a live web page of the clusters and their operations, and prints its address, with a token. The page changes nothing. It has no TLS, so reach it from another machine through an SSH tunnel or a proxy.',
  flags: [
    new Option('--port <port>', 'The port to listen on. By default it is a free one.'),
    new Option('--bind-address <address>', 'The address to listen on.').default('127.0.0.1'),
    new Option(
      '--allow-host <name...>',
      'Names under which the page may be reached, besides localhost and any IP address.',
    ),
    json,
  ],
  examples: ['', '--port 8470'],
  run,
};

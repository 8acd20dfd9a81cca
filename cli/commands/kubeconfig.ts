import { Option } from 'commander';
import { apiVerbs } from '../../shared/contract/api.ts';
import { adminGroup, mastersGroup } from '../../shared/contract/keys.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { newSigningRequest } from '../../shared/control-plane/pki/certificates.ts';
import { issueCredential } from '../../shared/control-plane/pki/issue.ts';
import { type Layout, localLayout } from '../../shared/host/layout.ts';
import { kubeconfigOf } from '../../shared/kube/kubeconfig.ts';
import { portableYaml } from '../../shared/kube/yaml.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { clusterName } from '../terminal/arguments.ts';
import { hereOrOverNats } from '../terminal/issuer.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

interface Flags extends JsonOption {
  user?: string;
  group?: string[];
  ttl?: string;
  server?: string;
  breakGlass?: boolean;
  preview?: boolean;
}

function previewServer(layout: Layout, cluster: string): string {
  const text = readIfPresent(layout.previewKubeconfig(localRecord(layout, cluster).name));
  const server = /server: (\S+)/.exec(text ?? '')?.[1];
  if (server) return server;
  throw new BatonError(
    'WrongPhase',
    `${cluster} has no paused roll: \`baton roll ${cluster} --pause\` makes one`,
  );
}

async function run(name: string, { json, group: groups, preview, ...flags }: Flags): Promise<void> {
  const [cluster, layout] = [clusterName(name), localLayout()];
  const { signingRequest, key } = await newSigningRequest();
  const server = preview ? previewServer(layout, cluster) : flags.server;
  const request = parseInput(
    apiVerbs.issue.input,
    { ...flags, cluster, groups, server, signingRequest, requestedBy: userName() },
    'BadRequest',
  );
  const issued = await hereOrOverNats(
    layout,
    cluster,
    (record) => issueCredential(layout, record, request),
    (client) => client.ask('issue', request),
  );
  const config = kubeconfigOf({ ...issued, cluster, user: `${issued.user}@${cluster}`, key });
  print({ json }, config, () => portableYaml(config).trimEnd());
  progress(`issued the credential ${issued.id} to ${issued.user}, until ${issued.expiresAt}`);
  for (const warning of issued.warnings) progress(`warning: ${warning}`);
}

export const verb: Verb = {
  summary: 'issue a new credential, and print its kubeconfig',
  description: `Issues a new credential, and prints a self-contained kubeconfig with it. By default it is an admin's, through the group ${adminGroup}. The key is made here, and only a signing request goes to the cluster's host. On that host, the command needs neither NATS nor Baton's services.`,
  arguments: [clusterArgument],
  flags: [
    new Option(
      '--user <name>',
      'The user that it is for. It then has only the rights that RBAC gives that user and its groups.',
    ),
    new Option('--group <name...>', `Its groups, in place of ${adminGroup}.`),
    new Option(
      '--ttl <duration>',
      'How long it lasts, up to 8760h. That is also the default, but with --break-glass the default is 24h.',
    ),
    new Option(
      '--server <url>',
      "The URL by which you reach the cluster's front. By default it is the advertised address.",
    ),
    new Option('--break-glass', `Put it in the group ${mastersGroup}, which bypasses all authorization.`),
    new Option(
      '--preview',
      "Lead to a paused roll's new slot instead. Run this on the cluster's host.",
    ).conflicts('server'),
    json,
  ],
  examples: ['prod', 'prod --user alice --group developers --ttl 8h', 'prod --preview'],
  run,
};

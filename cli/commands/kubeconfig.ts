import { readFileSync } from 'node:fs';
import { Option } from 'commander';
import { parse } from 'yaml';
import { accessFiles } from '../../shared/host/access.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption & { preview?: boolean }): Promise<void> {
  const layout = localLayout();
  const cluster = localRecord(layout, name).name;
  const text = options.preview
    ? readIfPresent(layout.previewKubeconfig(cluster))
    : readFileSync(layout.pki(cluster, accessFiles.kubeconfig), 'utf8');
  if (text === undefined)
    throw new BatonError(
      'WrongPhase',
      `${cluster} has no paused roll: \`baton roll ${cluster} --pause\` makes one`,
    );
  print(options, parse(text), () => text.trimEnd());
}

export const verb: Verb = {
  summary: "print an admin kubeconfig, on the cluster's host",
  description:
    "Prints a self-contained admin kubeconfig that leads to the cluster's front. Run it on the cluster's host, since keys never cross NATS.",
  arguments: [clusterArgument],
  flags: [new Option('--preview', "Print one that leads to a paused roll's new slot instead."), json],
  examples: ['prod', 'prod --preview'],
  run,
};

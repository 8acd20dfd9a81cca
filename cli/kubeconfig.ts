import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { BatonError } from '../shared/errors.ts';
import { findRecord, requireServing } from '../shared/host/record.ts';
import { accessFiles } from '../shared/kube/access.ts';
import { clusterName, localLayout } from './context.ts';
import { type JsonOption, print } from './output.ts';

/** It reads the host's files, because a key never crosses NATS. */
export async function run(name: string, options: JsonOption): Promise<void> {
  const layout = localLayout();
  if (!existsSync(layout.records))
    throw new BatonError(
      'NotRunning',
      `Baton has not run in ${layout.root}: run \`baton up\`, or use the cluster's own host`,
    );
  const record = findRecord(layout, clusterName(name));
  if (!record)
    throw new BatonError(
      'UnknownCluster',
      `there is no cluster "${name}" in ${layout.root}: run this on the cluster's own host`,
    );
  const text = readFileSync(layout.pki(requireServing(record).name, accessFiles.kubeconfig), 'utf8');
  print(options, parse(text), () => text.trimEnd());
}

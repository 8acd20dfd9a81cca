import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { accessFiles } from '../../shared/host/access.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { localLayout } from '../terminal/arguments.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(name: string, options: JsonOption & { preview?: boolean }): Promise<void> {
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

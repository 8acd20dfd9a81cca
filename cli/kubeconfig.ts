import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { accessFiles } from '../shared/kube/access.ts';
import { localLayout } from './context.ts';
import { localRecord } from './local/record.ts';
import { type JsonOption, print } from './output.ts';

export async function run(name: string, options: JsonOption): Promise<void> {
  const layout = localLayout();
  const text = readFileSync(layout.pki(localRecord(layout, name).name, accessFiles.kubeconfig), 'utf8');
  print(options, parse(text), () => text.trimEnd());
}

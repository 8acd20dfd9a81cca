import { type Bundle, startFile, startScript } from '../../shared/host/node/bundle.ts';
import { writeDirectory } from '../../shared/host/node/directory.ts';
import { parseNode } from '../../shared/host/node/input.ts';
import { k3sBundle } from '../../shared/host/node/k3s.ts';
import { kubeletBundle } from '../../shared/host/node/kubelet.ts';
import { frontWarnings } from '../../shared/host/node/reach.ts';
import { advertisedOf, slotOf } from '../../shared/host/record.ts';
import { portableYaml } from '../../shared/kube/yaml.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName, localLayout } from '../terminal/arguments.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';

interface Options extends JsonOption {
  out?: string;
  address?: string[];
}

function nextSteps(dir: string, node: string, { command, expiresAt, allowRenewal }: Bundle): string {
  const lines = [
    `Copy ${dir} to ${node}, and run its ${startFile} there as root. In that directory, it runs:`,
    `  ${command.join(' ')}`,
  ];
  if (allowRenewal)
    lines.push(
      `The certificates expire at ${expiresAt}. To let the kubelet renew its client certificate:`,
      `  ${allowRenewal.join(' ')}`,
    );
  return lines.join('\n');
}

/** It reads the host's files, because a key never crosses NATS. */
export async function run(name: string, nodeName: string, options: Options): Promise<void> {
  const cluster = clusterName(name);
  const node = parseNode(nodeName, options.address);
  if (options.out === '') throw new BatonError('BadRequest', '--out: expected a directory, got ""');
  const layout = localLayout();
  const record = localRecord(layout, cluster);

  const bundleFor = slotOf(record).spec.distribution === 'k3s' ? k3sBundle : kubeletBundle;
  const bundle = await bundleFor(layout, record, node);
  const { files: own, ...facts } = bundle;
  const files = { ...own, [startFile]: startScript(bundle.command) };
  const owner = { cluster, node: node.name };
  const warnings = [...frontWarnings(record), ...bundle.warnings];
  const summary = { ...owner, server: `https://${advertisedOf(record)}`, ...facts, warnings };

  if (options.out === undefined) {
    const all = { ...summary, files };
    print(options, all, () => portableYaml(all).trimEnd());
  } else {
    const { dir, written } = writeDirectory(options.out, owner, files);
    print(options, { ...summary, dir, written }, () => nextSteps(dir, node.name, bundle));
  }
  for (const warning of warnings) progress(`warning: ${warning}`);
}

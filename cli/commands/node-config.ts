import { Argument, Option } from 'commander';
import { localLayout } from '../../shared/host/layout.ts';
import { type Bundle, startFile, startScript } from '../../shared/host/node/bundle.ts';
import { writeDirectory } from '../../shared/host/node/directory.ts';
import { parseNode } from '../../shared/host/node/input.ts';
import { k3sBundle } from '../../shared/host/node/k3s.ts';
import { kubeletBundle } from '../../shared/host/node/kubelet.ts';
import { frontWarnings } from '../../shared/host/node/reach.ts';
import { entranceOf, slotOf } from '../../shared/host/record.ts';
import { portableYaml } from '../../shared/kube/yaml.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { servingRecord } from '../terminal/issuer.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { clusterArgument, type Verb } from '../terminal/verb.ts';

interface Options extends JsonOption {
  out?: string;
  address?: string[];
}

const nextSteps = (dir: string, node: string, { command }: Bundle): string =>
  `Copy ${dir} to ${node}, and run its ${startFile} there as root. In that directory, it runs:\n  ${command.join(' ')}`;

/** This reads the host's files, because a key never crosses NATS. */
async function run(name: string, nodeName: string, options: Options): Promise<void> {
  const cluster = clusterName(name);
  const node = parseNode(nodeName, options.address);
  if (options.out === '') throw new BatonError('BadRequest', '--out: expected a directory, got ""');
  const layout = localLayout();
  const record = servingRecord(layout, cluster);

  const bundleFor = slotOf(record).spec.distribution === 'k3s' ? k3sBundle : kubeletBundle;
  const bundle = await bundleFor(layout, record, node);
  const { files: own, ...facts } = bundle;
  const files = { ...own, [startFile]: startScript(bundle.command) };
  const owner = { cluster, node: node.name };
  const warnings = [...frontWarnings(record), ...bundle.warnings];
  const summary = {
    ...owner,
    server: `https://${entranceOf(record, slotOf(record).spec)}`,
    ...facts,
    warnings,
  };

  if (options.out === undefined) {
    const all = { ...summary, files };
    print(options, all, () => portableYaml(all).trimEnd());
  } else {
    const { dir, written } = writeDirectory(options.out, owner, files);
    print(options, { ...summary, dir, written }, () => nextSteps(dir, node.name, bundle));
  }
  for (const warning of warnings) progress(`warning: ${warning}`);
}

export const verb: Verb = {
  summary: "give what a kubelet needs to join, on the cluster's host",
  description:
    "Gives the files and the command with which a kubelet, or a k3s agent, joins the cluster. Run it on the cluster's host, since keys never cross NATS.",
  arguments: [clusterArgument, new Argument('<node>', "The node's name.")],
  flags: [
    new Option(
      '-o, --out <dir>',
      'Write the files into this directory, for their owner alone. Without it, one YAML document is printed, keys included.',
    ),
    new Option(
      '--address <address...>',
      "The node's IP address, which becomes its --node-ip. With further addresses or DNS names, the node gets a serving certificate for all of them, which does not renew itself.",
    ),
    new Option(
      '--json',
      'Print JSON alone on stdout. It has `cluster`, `node`, `server`, `command`, `warnings` and `expiresAt`, and either `files`, or `dir` and `written`.',
    ),
  ],
  examples: ['prod worker-1 --out ./worker-1'],
  run,
};

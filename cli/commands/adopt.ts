import { Argument, Option } from 'commander';
import type { Client } from '../../shared/client/client.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { clusterFile } from '../../shared/contract/cluster-file.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { readYaml } from '../../shared/contract/yaml.ts';
import { carryOut } from '../../shared/host/adopt/carry-out.ts';
import { planK3s } from '../../shared/host/adopt/k3s.ts';
import { type AdoptionPlan, cannotAdopt, shownPath } from '../../shared/host/adopt/plan.ts';
import { asReplica, nextSteps } from '../../shared/host/adopt/several.ts';
import { planUpstream } from '../../shared/host/adopt/upstream.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import { type Layout, localLayout } from '../../shared/host/layout.ts';
import { hostName } from '../../shared/host/name.ts';
import { findRecord } from '../../shared/host/record.ts';
import { otherOwner } from '../../shared/host/supervisor/owner.ts';
import { portableYaml } from '../../shared/kube/yaml.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

interface Options extends JsonOption {
  pid?: string;
  file?: string;
  stopCommand?: string;
  dryRun?: boolean;
  yes?: boolean;
}

async function firstOrFurther(client: Client, layout: Layout, plan: AdoptionPlan): Promise<AdoptionPlan> {
  const cluster = plan.spec.name;
  if (!(await client.ask('list', {})).includes(cluster)) return plan;
  const [spec, { host, advertised }] = await Promise.all([
    client.ask('get', { cluster }),
    client.ask('status', { cluster }),
  ]);
  return asReplica(plan, { spec, host, advertised }, hostName(layout, readHostConfig(layout)));
}

async function planFor(layout: Layout, name: string, { pid, file }: Options): Promise<AdoptionPlan> {
  if (pid !== undefined && (file || !/^[1-9]\d*$/.test(pid)))
    throw new BatonError('BadRequest', '--pid takes a process id, and does not go with --file');
  const record = findRecord(layout, name);
  // A replica that has stood down is what an adoption leaves if it is called off.
  if (record && !(record.replica && record.movedTo))
    throw cannotAdopt(`this host already has a cluster named ${name}`);
  if (!file) {
    const plan = await planUpstream(layout, readHostConfig(layout), name, pid ? Number(pid) : undefined);
    return plan.several ? withClient((client) => firstOrFurther(client, layout, plan)) : plan;
  }
  const spec = readYaml(clusterFile, file, 'BadSpec');
  if (spec.name !== name) throw new BatonError('BadSpec', `${file} is for ${spec.name}, not ${name}`);
  return planK3s(spec);
}

function describePlan(
  { spec, processes, keys, copies, notes, several }: AdoptionPlan,
  stopCommand: string | undefined,
): string {
  const old = processes.map(({ name, pid }) => `${name} (${pid})`).join(', ') || 'the old k3s';
  const sources = new Set([...Object.values(keys), ...Object.values(copies)].map(shownPath));
  const steps = [
    ...(sources.size > 0 ? [`copy these files, and leave them as they are: ${[...sources].join(', ')}`] : []),
    'start a server on the same store, beside the old one, and prove it',
    stopCommand ? `run \`${stopCommand}\`, which must stop ${old}` : `wait for you to stop ${old}`,
    `take port ${spec.port} as soon as it is free. That is the one interruption`,
    ...(several?.others.length
      ? [`leave the servers at ${several.others.join(', ')} running, for you to adopt next`]
      : []),
  ];
  return [
    portableYaml(spec),
    `To adopt ${spec.name} with this cluster file, Baton will:`,
    ...steps.map((step, index) => `  ${index + 1}. ${step}`),
    ...notes.map((note) => `Note: ${note}`),
  ].join('\n');
}

async function run(cluster: string, options: Options): Promise<void> {
  const layout = localLayout();
  const name = clusterName(cluster);
  if (otherOwner(layout) !== undefined)
    throw cannotAdopt(
      'Baton runs under another account here: adopt as that account, or install with --account root',
    );
  const plan = await planFor(layout, name, options);
  const shown = describePlan(plan, options.stopCommand);
  if (options.dryRun)
    return print(options, { spec: plan.spec, processes: plan.processes, notes: plan.notes }, () => shown);

  await withClient(async (client) => {
    const isFurther = plan.address !== undefined;
    if (!isFurther && (await client.ask('list', {})).includes(name))
      throw cannotAdopt(`there already is a cluster named ${name}`);
    const host = hostName(layout, readHostConfig(layout));
    const answering = await client.services(1000);
    const silent = serviceNames.find(
      (service) =>
        service !== 'roll-scheduler' &&
        !answering.some((each) => each.name === service && each.host === host),
    );
    if (silent)
      throw new BatonError('NotRunning', `${silent} does not answer on this host: run \`baton up\``);
    progress(shown);
    if (!options.yes && !process.stdin.isTTY)
      throw new BatonError('Cancelled', 'nothing was changed: confirm on a terminal, or pass --yes');
    if (!options.yes) await confirm(name, `This adopts ${name}.`);
    const spec = isFurther ? plan.spec : { ...plan.spec, host };
    const interruptionSeconds = await carryOut(client, layout, { ...plan, spec }, options.stopCommand, {
      signal: untilInterrupted(),
      onProgress: progress,
    });
    const interruption =
      interruptionSeconds === undefined
        ? 'The interruption was not measured'
        : `Its port did not answer for ${interruptionSeconds.toFixed(2)}s`;
    const summary = `${name} was adopted. ${interruption}. \`baton get ${name}\` prints its cluster file`;
    print(options, { name, spec, interruptionSeconds, oldServers: plan.several?.others }, () =>
      [summary, ...nextSteps(plan)].join('\n'),
    );
  });
}

export const verb: Verb = {
  summary: 'take over a control plane that runs on this host',
  description:
    'Takes over a control plane that already runs on this host. It shows the cluster file that continues it, and asks before it goes on. Clients see one short interruption, while the port changes hands. If the control plane has several servers, run this on each of their hosts in turn, with the same name.',
  arguments: [new Argument('<name>', 'The name that the cluster is to have.')],
  flags: [
    new Option('--pid <pid>', 'The process id of the kube-apiserver, if several run here.'),
    new Option('-f, --file <file>', 'For k3s: a cluster file that names its DSN and its token.'),
    new Option(
      '--stop-command <command>',
      'A shell command that stops the old control plane. Without it, Baton waits for you to stop it, and never signals it.',
    ),
    new Option('--dry-run', 'Show what would be done, and change nothing.'),
    new Option('-y, --yes', 'Do not ask for confirmation. Without a terminal, this flag is needed.'),
    json,
  ],
  examples: ['prod --dry-run', 'prod --stop-command ./stop-control-plane.sh'],
  run,
};

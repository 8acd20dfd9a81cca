import * as z from 'zod';
import { endpointsOf } from '../../contract/cluster-store.ts';
import { BatonError } from '../../system/errors.ts';
import { readIfPresent } from '../../system/files.ts';
import { loopback } from '../../system/ports.ts';
import { goVariables, limitsSchema } from '../../system/runner/limits.ts';
import type { Unit } from '../../system/runner/runner.ts';
import { readStored } from '../../system/stored.ts';
import type { Layout } from '../layout.ts';
import {
  type ClusterRecord,
  expectedMembers,
  frontAddress,
  type MemberRecord,
  memberOf,
  serverPort,
  slotOf,
} from '../record.ts';

const storedUnit = z.object({
  program: z.string(),
  args: z.array(z.string()),
  env: z.array(z.string()),
  /** k3s overwrites its own environment. */
  home: z.string().optional(),
  proxy: z.record(z.string(), z.string()).optional(),
  launcher: z.array(z.string()).optional(),
  limits: limitsSchema.optional(),
});

export function readUnit(path: string): z.infer<typeof storedUnit> | undefined {
  return readStored(path, storedUnit.parse);
}

export interface PlainUnit extends Unit, Pick<MemberRecord, 'name' | 'role'> {
  /** Where it answers once it is up, if those after it need it. */
  address?: { host: string; port: number };
}

/** Makes a text of the cluster's fit for a life in `dir`, with no relay: the server has the front's port, and dials its store itself. */
export function rewriter(layout: Layout, record: ClusterRecord, dir: string): (text: string) => string {
  const { spec, ports } = slotOf(record);
  const front = frontAddress(record);
  const store = endpointsOf(spec.store)[0] ?? `https://${loopback}:${ports.kine ?? record.shared.ports.etcd}`;
  const formerFronts = (record.formerFronts ?? []).map((each) => frontAddress({ front: each }));
  const replaced = [{ host: loopback, port: ports.server }, ...formerFronts].map(
    ({ host, port }) => `${host.replaceAll('.', '\\.')}:${port}`,
  );
  return (text) =>
    text
      .replaceAll(layout.cluster(record.name, '/'), () => `${dir}/`)
      .replace(new RegExp(`https?://${loopback}:${ports.storeRoute}\\b`, 'g'), store)
      .replace(
        new RegExp(`https://(?:${replaced.join('|')})\\b`, 'g'),
        `https://${front.host}:${front.port}`,
      );
}

function serverArgs(record: ClusterRecord, args: string[]): string[] {
  const { port, bindAddress, advertiseAddress } = record.front;
  const ownPort = new RegExp(`(?<=^|[=:])${serverPort(record)}$`);
  return (
    args
      .filter(
        (arg) =>
          !arg.endsWith('endpoint-reconciler-type=none') && !arg.startsWith('--etcd-servers-overrides='),
      )
      // A guessed address may have followed the host since the server started.
      .map((arg) => arg.replace(/(?<=^--advertise-address=).*/, advertiseAddress))
      .map((arg) =>
        arg === `--bind-address=${loopback}`
          ? `--bind-address=${bindAddress}`
          : arg.replace(ownPort, String(port)),
      )
  );
}

function variableOf({ name, instance }: MemberRecord, key: string): string {
  const entry = readIfPresent(`/proc/${instance.pid}/environ`)
    ?.split('\0')
    .find((each) => each.startsWith(`${key}=`));
  if (entry === undefined)
    throw new BatonError('Busy', `${key} cannot be read from the environment of ${name}: is it running?`);
  return entry.slice(key.length + 1);
}

/** The serving members as they were last started, in their order. */
export function unitsOf(
  layout: Layout,
  record: ClusterRecord,
  rewrite: (text: string) => string,
): PlainUnit[] {
  return expectedMembers(record).map((name) => {
    const member = memberOf(record, name, record.activeSlot) ?? memberOf(record, name, undefined);
    const unit = member?.ready && readUnit(layout.memberUnit(record.name, member.slot, name));
    if (!member || !unit)
      throw new BatonError('Busy', `${name} is not running: eject ${record.name} when it is Ready`);
    const { role, stopSignal } = member;
    const args = unit.args.map(rewrite);
    const port = { ...record.shared.ports, ...slotOf(record).ports }[role === 'vault' ? role : name];
    return {
      name,
      role,
      stopSignal,
      program: unit.program,
      args: role === 'server' ? serverArgs(record, args) : args,
      limits: unit.limits,
      env: Object.fromEntries([
        ...Object.entries(member.slot ? goVariables(unit.limits) : {}),
        ...unit.env.map((key) => [
          key,
          rewrite(key === 'HOME' && unit.home ? unit.home : variableOf(member, key)),
        ]),
        ...Object.entries(unit.proxy ?? {}),
      ]),
      launcher: unit.launcher?.map(rewrite),
      address:
        role === 'server'
          ? frontAddress(record)
          : port && role !== 'link'
            ? { host: loopback, port }
            : undefined,
    };
  });
}

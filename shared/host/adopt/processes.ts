import { readlinkSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { readIfPresent } from '../../system/files.ts';
import { allPids, argumentsOf, identify, type ProcessId, programOf } from '../../system/procfs.ts';
import type { Layout } from '../layout.ts';
import { findRecord, recordedClusters } from '../record.ts';
import { cannotAdopt } from './plan.ts';

export type FlagList = [name: string, value: string | undefined][];

/** One process of a control plane that Baton does not run. */
export class Foreign {
  readonly name: string;
  readonly id: ProcessId;
  readonly flags: FlagList;

  constructor(name: string, id: ProcessId) {
    this.name = name;
    this.id = id;
    this.flags = flagsIn(argumentsOf(id.pid));
  }

  value(flag: string): string | undefined {
    return this.flags.findLast(([name]) => name === flag)?.[1];
  }

  /** A path of the process's, as this one can read it. */
  reach(path: string): string {
    return `/proc/${this.id.pid}/root${resolve(readlinkSync(`/proc/${this.id.pid}/cwd`), path)}`;
  }

  file(flag: string): string | undefined {
    const path = this.value(flag);
    return path ? this.reach(path) : undefined;
  }
}

/** Reads `--a=b`, `--a b`, `-v 2` and `--a_b`, as Kubernetes does. Its programs take no other arguments. */
export function flagsIn(args: string[]): FlagList {
  return args.flatMap((word, index): FlagList => {
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const next = args[index + 1];
    return name
      ? [[name.replaceAll('_', '-'), value ?? (next === '-' || !next?.startsWith('-') ? next : undefined)]]
      : [];
  });
}

function running(layout: Layout, name: string): Foreign[] {
  const ours = recordedClusters(layout).flatMap((cluster) => findRecord(layout, cluster)?.members ?? []);
  return allPids()
    .filter((pid) => basename(programOf(pid) ?? '').replace(' (deleted)', '') === name)
    .filter((pid) => !ours.some(({ instance }) => instance.pid === pid))
    .flatMap((pid) => identify(pid) ?? [])
    .map((id) => new Foreign(name, id));
}

export function findApiserver(layout: Layout, pid: number | undefined): Foreign {
  const all = running(layout, 'kube-apiserver');
  const [found, second] = all.filter(({ id }) => id.pid === (pid ?? id.pid));
  if (found && !second) return found;
  if (second)
    throw cannotAdopt(
      `several kube-apiservers run here: choose one with --pid (${all.map(({ id }) => id.pid).join(', ')})`,
    );
  throw cannotAdopt(
    `${pid ? `process ${pid} is not` : 'no process is'} a kube-apiserver that this user can read and Baton does not run`,
  );
}

/** The controller whose kubeconfig leads to the port. */
export function findController(layout: Layout, name: string, port: number): Foreign | undefined {
  const [found, second] = running(layout, name).filter((each) => {
    const config = each.file('config');
    const named = /^[^#\n]*\bkubeconfig"?: *["']?([^\s"',}]+)/m.exec(
      (config && readIfPresent(config)) ?? '',
    )?.[1];
    // A scheduler with a --config ignores its --kubeconfig.
    const kubeconfig = named ? each.reach(named) : each.file('kubeconfig');
    const target = each.value('master') ?? (kubeconfig && readIfPresent(kubeconfig)) ?? '';
    return new RegExp(`https://[^\\s"']+:${port}\\b`).test(target);
  });
  if (second) throw cannotAdopt(`more than one ${name} uses this server`);
  return found;
}

import { readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isInside } from '../../control-plane/allowed.ts';
import { isFileFlag, isReserved } from '../../control-plane/distributions/kubernetes/flags.ts';
import { checkSchedulerConfig } from '../../control-plane/distributions/scheduler-config.ts';
import { messageOf } from '../../system/errors.ts';
import { listIfPresent } from '../../system/files.ts';
import { cannotAdopt, shownPath } from './plan.ts';
import type { Foreign } from './processes.ts';

/** Baton sets these itself, and its own value would change what the cluster does. */
const unsupported =
  /^(etcd-servers-overrides|etcd-prefix|leader-elect-resource-.*|disable-http2-serving|tls-sni-cert-key)$/;
const harmless = ['etcd-prefix=/registry', 'etcd-prefix=/registry/', 'leader-elect-resource-lock=leases'];

function checkConfigOf(scheduler: Foreign): void {
  const file = scheduler.file('config');
  try {
    if (file) checkSchedulerConfig(shownPath(file), readFileSync(file));
  } catch (error) {
    throw cannotAdopt(`the --config of ${scheduler.name} cannot be kept: ${messageOf(error)}`);
  }
}

/** Turns a foreign process's flags into a cluster file's, and notes the files that must be copied for it. */
export class Translation {
  readonly copies: Record<string, string> = {};
  readonly notes: string[] = [];
  readonly #home: string;
  readonly #allowedDirs: string[];

  constructor(home: string, allowedDirs: string[]) {
    this.#home = home;
    this.#allowedDirs = allowedDirs;
  }

  /** A path that a cluster file may name, for the file that a flag names now. */
  allowed(process: Foreign, flag: string, value: string): string {
    const source = process.reach(value);
    const path = shownPath(source);
    if (this.#allowedDirs.some((dir) => isInside(path, dir))) return path;
    if (flag === 'audit-log-path') {
      this.notes.push(
        `the audit log moves from ${path} to ${this.#home}, unless you add its directory to fileDirs first`,
      );
      return join(this.#home, basename(path));
    }
    if (!statSync(source, { throwIfNoEntry: false })?.isFile()) {
      throw cannotAdopt(
        `--${flag} of ${process.name} names ${path}, which cannot be copied: add its directory to fileDirs in the host's config.yaml`,
      );
    }
    const taken = (copy: string): boolean => shownPath(this.copies[copy] ?? source) !== path;
    let copy = join(this.#home, basename(path));
    for (let count = 2; taken(copy); count++) copy = join(this.#home, `${count}-${basename(path)}`);
    this.copies[copy] = source;
    return copy;
  }

  /** `elsewhere` are flags that the cluster file has a field for. */
  args(process: Foreign, elsewhere: string[] = []): string[] {
    const program = process.name.replace('kube-', '');
    if (program === 'scheduler') checkConfigOf(process);
    return process.flags.flatMap(([name, value]) => {
      if (unsupported.test(name) && !harmless.includes(`${name}=${value}`))
        throw cannotAdopt(`${process.name} runs with --${name}, which Baton cannot keep`);
      if (isReserved(program, name) || elsewhere.includes(name)) return [];
      if (name === 'flex-volume-plugin-dir' && value && listIfPresent(process.reach(value)).length === 0)
        return [];
      if (value === undefined) return `--${name}`;
      return `--${name}=${value && value !== '-' && isFileFlag(name, value) ? this.allowed(process, name, value) : value}`;
    });
  }
}

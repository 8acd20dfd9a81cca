import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { SlotName } from '../contract/fields.ts';

export function stateDirFrom(env: NodeJS.ProcessEnv): string {
  if (env.BATON_STATE_DIR) return resolve(env.BATON_STATE_DIR);
  if (process.getuid?.() === 0) return '/var/lib/baton';
  return join(env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'baton');
}

/** Where everything lives in a host's state directory. Each file has one writer. */
export class Layout {
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  path(...segments: string[]): string {
    return join(this.root, ...segments);
  }

  /** Records share one directory, so that one watch follows them all. */
  get records(): string {
    return this.path('records');
  }

  get relaySocket(): string {
    return this.path('relay', 'control.sock');
  }

  record(cluster: string): string {
    return join(this.records, `${cluster}.json`);
  }

  /** For a person to restore a damaged record from. Baton never does. */
  recordCopy(cluster: string): string {
    return this.cluster(cluster, 'record.copy.json');
  }

  /** What `baton host` keeps for an account: its record, its releases, and the links to two of them. */
  install(account: string, ...segments: string[]): string {
    return this.path('installs', account, ...segments);
  }

  installRecord(account: string): string {
    return this.install(account, 'install.json');
  }

  get relayRoutes(): string {
    return this.path('relay', 'routes.json');
  }

  /** The relay sends connections to `traffic`. */
  terminatorSocket(pid: number, purpose: 'control' | 'traffic'): string {
    return this.path('terminators', `${pid}.${purpose}`);
  }

  serviceLog(name: string): string {
    return this.path('logs', `${name}.log`);
  }

  cluster(cluster: string, ...segments: string[]): string {
    return this.path('clusters', cluster, ...segments);
  }

  /** Where a backup is laid out in plain while it is being restored. */
  staging(cluster: string): string {
    return this.path('restores', cluster);
  }

  /** While a roll is paused: the admin's kubeconfig for the new slot. */
  previewKubeconfig(cluster: string): string {
    return this.cluster(cluster, 'preview.kubeconfig');
  }

  pki(cluster: string, file: string): string {
    return this.cluster(cluster, 'pki', file);
  }

  /** A slot's own directory. Members without a slot have `shared`. */
  slot(cluster: string, slot: SlotName | undefined, ...segments: string[]): string {
    return this.cluster(cluster, 'slots', slot ?? 'shared', ...segments);
  }

  /** How a member was last started. */
  memberUnit(cluster: string, slot: SlotName | undefined, member: string): string {
    return this.slot(cluster, slot, 'units', `${member}.json`);
  }

  memberLog(cluster: string, slot: SlotName | undefined, member: string): string {
    return this.slot(cluster, slot, 'logs', `${member}.log`);
  }
}

/** The state directory that this process's environment names. */
export const localLayout = (): Layout => new Layout(stateDirFrom(process.env));

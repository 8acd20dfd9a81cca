import type { ClusterHandle } from '../../../shared/control-plane/cluster.ts';
import { volumesInSlots } from '../../../shared/control-plane/distributions/k3s/volumes.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { concealSecrets } from '../../../shared/control-plane/secrets.ts';
import { noteLeftStore } from '../../../shared/control-plane/stores/identity.ts';
import {
  type ClusterRecord,
  type ClusterState,
  type HostRoll,
  inState,
  type MemberRecord,
  type RecordIn,
} from '../../../shared/host/record.ts';
import { purge, removeRecord, undoFirstStart } from '../../../shared/host/removal.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { Serial } from '../../../shared/system/serial.ts';
import { RecordFile } from './record-file.ts';
import { Task } from './task.ts';

/** One cluster of this host: its record, and the work under way on it. */
export class Cluster implements ClusterHandle {
  readonly host: Host;
  readonly name: string;
  /** Creation, deletion and the steps of a roll take turns here. */
  readonly commands = new Task();
  /** Restarting members that have died goes on beside the commands. */
  readonly revival = new Task();
  /** Backups and rehearsals go on beside the commands too, each kind one at a time. */
  readonly backups = new Task();
  readonly rehearsals = new Task();
  readonly storeUpkeep = new Task();
  readonly rewriting = new Task();
  /** Taking a replica out of service, which a command and upkeep may both want at once. */
  readonly withdrawal = new Task();
  readonly memberTurns = new Serial();
  /** When a scheduler last spoke of the roll. */
  heardAt = performance.now();
  readonly #file: RecordFile;
  readonly #extras = new Map<string, Task>();

  constructor(host: Host, record: ClusterRecord) {
    this.host = host;
    this.name = record.name;
    this.#file = new RecordFile(host.layout, record);
    this.#file.refreshCopy();
    concealSecrets(host.layout, record);
  }

  get record(): ClusterRecord {
    return this.#file.record;
  }

  get roll(): HostRoll {
    if (!this.record.roll) throw new BatonError('RollEnded', `the host has ended the roll of ${this.name}`);
    return this.record.roll;
  }

  update(change: (draft: ClusterRecord) => void): void {
    const draft = structuredClone(this.record);
    change(draft);
    this.#file.write(draft);
  }

  /** The only way to another state. `change` goes into the same write. */
  enter<State extends ClusterState>(state: State, change?: (draft: RecordIn<State>) => void): void {
    const draft = inState(structuredClone(this.record), state) as RecordIn<State>;
    change?.(draft);
    this.#file.write(draft);
  }

  updateRoll(change: (roll: HostRoll, draft: ClusterRecord) => void): void {
    const roll = structuredClone(this.roll);
    this.update((draft) => {
      draft.roll = roll;
      change(roll, draft);
    });
  }

  /** Each extra is tended by itself, so that an extra which hangs holds up no other member. */
  tending(extra: string): Task {
    const task = this.#extras.get(extra) ?? new Task();
    this.#extras.set(extra, task);
    return task;
  }

  /** Calls off all work that could start a member, or needs one. */
  async stopTending(why: string): Promise<void> {
    await Promise.all(
      [
        this.withdrawal,
        this.revival,
        this.backups,
        this.rehearsals,
        this.storeUpkeep,
        this.rewriting,
        ...this.#extras.values(),
      ].map((task) => task.cancel(why)),
    );
  }

  isRunning(member: MemberRecord | undefined): member is MemberRecord {
    return member !== undefined && this.host.runner.isRunning(member.instance);
  }

  isServing(member: MemberRecord | undefined): boolean {
    return this.isRunning(member) && member.ready;
  }

  /** Removes the record and files: with `all`, everything but pods' volumes; with `made`, what a failed first start made. */
  async erase(what: 'all' | 'made'): Promise<void> {
    const { layout, ledger } = this.host;
    const { foundFiles } = this.record;
    noteLeftStore(this.host, this.record);
    if (what === 'all') purge(layout, this.name, volumesInSlots(layout, this.name));
    else if (foundFiles) undoFirstStart(layout, this.name, foundFiles);
    await ledger.release(this.name);
    removeRecord(layout, this.name);
  }
}

import type { ClusterRecord, HostRoll, MemberRecord } from '../host/record.ts';
import type { Serial } from '../system/serial.ts';
import type { Host } from './host.ts';

/** What starting and stopping members needs of a cluster. slot-placer provides it, since only slot-placer writes records. */
export interface ClusterHandle {
  readonly host: Host;
  readonly name: string;
  readonly record: ClusterRecord;
  /** The roll under way. It throws if there is none. */
  readonly roll: HostRoll;
  /** One member is never started or stopped twice at once. */
  readonly memberTurns: Serial;
  /** A change counts only once it is on disk. */
  update(change: (draft: ClusterRecord) => void): void;
  updateRoll(change: (roll: HostRoll, draft: ClusterRecord) => void): void;
  isRunning(member: MemberRecord | undefined): member is MemberRecord;
  isServing(member: MemberRecord | undefined): boolean;
}

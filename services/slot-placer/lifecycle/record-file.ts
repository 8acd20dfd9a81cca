import { writeFileSync } from 'node:fs';
import type { Layout } from '../../../shared/host/layout.ts';
import { type ClusterRecord, findRecord } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { makePrivateDir, readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { encodeStored } from '../../../shared/system/stored.ts';

/** The one writer of a cluster's record. */
export class RecordFile {
  readonly #layout: Layout;
  #record: ClusterRecord;
  #written: string | undefined;

  constructor(layout: Layout, record: ClusterRecord) {
    this.#layout = layout;
    this.#record = record;
  }

  /** What the host's other services read, also after a write that failed. */
  get record(): ClusterRecord {
    return this.#record;
  }

  /** The copy is behind after a crash between the two writes, or after a release that kept none. */
  refreshCopy(): void {
    const text = readIfPresent(this.#layout.record(this.#record.name));
    if (text) this.#adopt(this.#record, text);
  }

  write(record: ClusterRecord): void {
    const path = this.#layout.record(record.name);
    // This throws if something has damaged the file, which is then left for a person to see.
    if (readIfPresent(path) !== this.#written) findRecord(this.#layout, record.name);
    const text = `${encodeStored(record)}\n`;
    try {
      replaceFile(path, text);
    } catch (error) {
      // If only the directory's flush failed, the front may be following the new record already.
      if (readIfPresent(path) === text) this.#adopt(record, text);
      throw error;
    }
    this.#adopt(record, text);
  }

  #adopt(record: ClusterRecord, text: string): void {
    this.#record = record;
    this.#written = text;
    const copy = this.#layout.recordCopy(record.name);
    try {
      makePrivateDir(this.#layout.cluster(record.name));
      // Not flushed, since clients wait for some of these writes. The boot after a power cut writes it anew.
      writeFileSync(copy, text, { mode: 0o600 });
    } catch {
      // An old one could name the wrong slot.
      discard(copy);
    }
  }
}

import { writeFileSync } from 'node:fs';
import { keepsFormat1 } from '../../../shared/host/downgrade.ts';
import type { Layout } from '../../../shared/host/layout.ts';
import { fitsFormat1, recordInFormat1, recordMigrations } from '../../../shared/host/record/migrations.ts';
import { type ClusterRecord, checkTransition, findRecord } from '../../../shared/host/record.ts';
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

  /** A crash between the two writes leaves the copy behind the record. */
  refreshCopy(): void {
    const text = readIfPresent(this.#layout.record(this.#record.name));
    if (text) this.#adopt(this.#record, text);
  }

  write(record: ClusterRecord): void {
    checkTransition(this.#record, record);
    const path = this.#layout.record(record.name);
    // This throws if something has damaged the file, which is then left for a person to see.
    if (readIfPresent(path) !== this.#written) findRecord(this.#layout, record.name);
    const stored =
      keepsFormat1(this.#layout) && fitsFormat1(record)
        ? encodeStored(recordInFormat1(record))
        : encodeStored(record, recordMigrations);
    const text = `${stored}\n`;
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
      // An outdated copy could name the wrong slot.
      discard(copy);
    }
  }
}

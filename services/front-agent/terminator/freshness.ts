// A server answers a list from its cache once that has reached the store's revision. Some releases of kine know
// that only as of their last poll, so a list could lack a write that the other slot has just answered.
import { becomes } from '../../../shared/system/time.ts';
import type { Backend } from './backend.ts';

const boundMs = 3000;

async function revisionOf(backend: Backend): Promise<number> {
  const { body } = await backend.askAsFront('/api/v1/namespaces?limit=1&labelSelector=baton-front', boundMs);
  return Number(JSON.parse(body).metadata.resourceVersion);
}

/** Whether one backend has seen another's writes. */
export class Freshness {
  readonly #writer: Backend;
  readonly #reader: Backend;
  /** How many of the writer's writes the reader is known to have seen. */
  #seen = 0;
  #looking: Promise<void> | undefined;

  constructor(writer: Backend, reader: Backend) {
    this.#writer = writer;
    this.#reader = reader;
  }

  /** Waits until the reader has seen every write that was answered before now. A backend that cannot say is not waited for. */
  async reached(): Promise<void> {
    for (const wanted = this.#writer.writes; this.#seen < wanted; ) {
      this.#looking ??= this.#look().finally(() => {
        this.#looking = undefined;
      });
      await this.#looking;
    }
  }

  async #look(): Promise<void> {
    const { writes } = this.#writer;
    await revisionOf(this.#writer)
      .then((revision) => becomes(async () => !((await revisionOf(this.#reader)) < revision), boundMs))
      .catch(() => {});
    this.#seen = writes;
  }
}

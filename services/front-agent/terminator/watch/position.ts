import type { Target } from '../target.ts';
import type { Reader } from './encodings.ts';

/** How far a watch's client has got: the version after which another server can go on. */
export class Position {
  readonly #reader: Reader;
  /** False while the server sends the initial state. Those objects come in no order, so their versions mark no position. */
  #inOrder: boolean;
  /** With sendInitialEvents, the client awaits the bookmark that ends the state. */
  readonly #awaitsBookmark: boolean;
  /** Events expire together, under one version. No other resource does. */
  readonly #sharesVersions: boolean;
  #version: string | undefined;
  /** The last event, which is read only if the watch has to move. */
  #unread: Buffer | undefined;
  /** How many deletions under the present version the client has, and how many are about to come again. */
  #deletions = 0;
  #repeats = 0;

  constructor(target: Target, reader: Reader) {
    this.#reader = reader;
    this.#version = target.get('resourceVersion');
    this.#awaitsBookmark = target.isSet('sendInitialEvents');
    this.#inOrder = !this.#awaitsBookmark && /^[1-9]\d*$/.test(this.#version ?? '');
    this.#sharesVersions = /\/events\/?$/.test(target.path);
  }

  get isKnown(): boolean {
    return this.#inOrder;
  }

  /** Notes an event that the server has sent. Returns whether it is new to the client. */
  advance(type: string | undefined, event: Buffer): boolean {
    this.#inOrder ||= type === 'BOOKMARK' || (!this.#awaitsBookmark && type !== 'ADDED');
    if (!this.#sharesVersions || type !== 'DELETED') {
      [this.#unread, this.#deletions, this.#repeats] = [event, 0, 0];
      return true;
    }
    const version = this.#reader.versionOf(event);
    const isSame = this.#deletions > 0 && version === this.#version;
    if (isSame && this.#repeats > 0) {
      this.#repeats--;
      return false;
    }
    [this.#unread, this.#version, this.#deletions, this.#repeats] = [
      undefined,
      version,
      isSame ? this.#deletions + 1 : 1,
      0,
    ];
    return true;
  }

  /** The version to ask the next server for, if there is one. */
  resume(): string | undefined {
    if (this.#unread) [this.#version, this.#unread] = [this.#reader.versionOf(this.#unread), undefined];
    if (!this.#inOrder || !/^[1-9]\d*$/.test(String(this.#version))) return undefined;
    this.#repeats = this.#deletions;
    return this.#deletions > 0 ? String(BigInt(this.#version ?? 0) - 1n) : this.#version;
  }

  /** The former server goes on after all, so nothing comes again. */
  stay(): void {
    this.#repeats = 0;
  }
}

// Writes a new file in the format of bbolt, in which etcd keeps its data: a B+ tree for each bucket, in pages.
import { closeSync, openSync, writeSync } from 'node:fs';

const pageBytes = 4096;
const [headerBytes, elementBytes] = [16, 16];
const kinds = { branch: 1, leaf: 2, meta: 4 };
/** A leaf may span pages. With several, little of its last page is wasted. */
const leafBytes = 4 * pageBytes;
const mostChildren = 100;

type Pair = [key: Buffer, value: Buffer];
/** A page, by its first key. */
type Child = { key: Buffer; page: number };

const int32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const int64 = (value: number | bigint): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);

function header(page: number, kind: number, count: number, morePages: number): Buffer {
  return Buffer.concat([int64(page), Buffer.from(Uint16Array.of(kind, count).buffer), int32(morePages)]);
}

/** FNV-1a, in 64 bits. */
const checksumOf = (bytes: Buffer): bigint =>
  bytes.reduce((sum, byte) => BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);

/** Buckets are written one after another. Their names, and the keys in each, must come in ascending order. */
export class BoltFile {
  readonly #file: number;
  /** The first two pages say where the rest begins. */
  #nextPage = 2;
  readonly #buckets: Pair[] = [];
  #leaves: Child[] = [];
  #pairs: Pair[] = [];
  #pairBytes = 0;

  constructor(path: string) {
    this.#file = openSync(path, 'w', 0o600);
  }

  put(key: Buffer, value: Buffer): void {
    if (this.#pairBytes >= leafBytes) this.#endLeaf();
    this.#pairs.push([key, value]);
    this.#pairBytes += elementBytes + key.length + value.length;
  }

  /** Makes a bucket of the pairs that were put since the last. */
  endBucket(name: string): void {
    this.#endLeaf();
    let level = this.#leaves;
    while (level.length > 1) level = this.#branchesOver(level);
    this.#buckets.push([Buffer.from(name), Buffer.concat([int64(level[0]?.page ?? 0), int64(0)])]);
    this.#leaves = [];
  }

  finish(): void {
    const root = this.#writeLeaf(this.#buckets, true).page;
    const [magic, version, noFreeList] = [0xed0cdaed, 2, 2n ** 64n - 1n];
    for (const page of [0, 1]) {
      const meta = Buffer.concat([
        ...[magic, version, pageBytes, 0].map(int32),
        ...[root, 0, noFreeList, this.#nextPage, page].map(int64),
      ]);
      this.#writeAt(
        page,
        Buffer.concat([header(page, kinds.meta, 0, 0), meta, int64(checksumOf(meta))], pageBytes),
      );
    }
  }

  close(): void {
    closeSync(this.#file);
  }

  #endLeaf(): void {
    this.#leaves.push(this.#writeLeaf(this.#pairs, false));
    [this.#pairs, this.#pairBytes] = [[], 0];
  }

  #writeLeaf(pairs: Pair[], areBuckets: boolean): Child {
    return this.#writeNode(kinds.leaf, pairs, (offset, [key, value]) =>
      [Number(areBuckets), offset, key.length, value.length].map(int32),
    );
  }

  /** The children are shared out evenly, since bbolt takes no branch with only one. */
  #branchesOver(children: Child[]): Child[] {
    const count = Math.ceil(children.length / mostChildren);
    const startOf = (branch: number): number => Math.floor((branch * children.length) / count);
    return Array.from({ length: count }, (_, branch) => {
      const own = children.slice(startOf(branch), startOf(branch + 1));
      const keys = own.map(({ key }): Pair => [key, Buffer.alloc(0)]);
      return this.#writeNode(kinds.branch, keys, (offset, [key], at) => [
        int32(offset),
        int32(key.length),
        int64(own[at]?.page ?? 0),
      ]);
    });
  }

  /** A node is its header, an element for each pair, and then the pairs. An element's offset counts from itself. */
  #writeNode(
    kind: number,
    pairs: Pair[],
    elementOf: (offset: number, pair: Pair, at: number) => Buffer[],
  ): Child {
    let end = pairs.length * elementBytes;
    const elements = pairs.flatMap((pair, at) => {
      const offset = end - at * elementBytes;
      end += pair[0].length + pair[1].length;
      return elementOf(offset, pair, at);
    });
    const [page, pages] = [this.#nextPage, Math.ceil((headerBytes + end) / pageBytes)];
    const parts = [header(page, kind, pairs.length, pages - 1), ...elements, ...pairs.flat()];
    this.#writeAt(page, Buffer.concat(parts, pages * pageBytes));
    this.#nextPage += pages;
    return { key: pairs[0]?.[0] ?? Buffer.alloc(0), page };
  }

  /** On a disk that is nearly full, one write may take only a part. */
  #writeAt(page: number, bytes: Buffer): void {
    for (let done = 0; done < bytes.length; )
      done += writeSync(this.#file, bytes, done, bytes.length - done, page * pageBytes + done);
  }
}

// As much of CBOR as it takes to step over an item and to find a field. Kubernetes writes no item of indefinite length.

const [bytes, text, array, map, tag] = [2, 3, 4, 5, 6];

interface Head {
  kind: number;
  /** A length, a count or a value, by the kind. */
  number: number;
  /** Where the content begins. */
  at: number;
}

function headAt(data: Buffer, start: number): Head | undefined {
  const first = data[start];
  if (first === undefined) return undefined;
  const small = first % 32;
  const at = start + 1 + (small < 24 ? 0 : 2 ** (small - 24));
  if (at > data.length) return undefined;
  let number = small < 24 ? small : 0;
  for (let next = start + 1; next < at; next++) number = number * 256 + (data[next] ?? 0);
  return { kind: first >> 5, number, at };
}

/** Where the item at `start` ends, if all of it is there. */
export function endOfItem(data: Buffer, start = 0): number | undefined {
  let end = start;
  for (let items = 1; items > 0; items--) {
    const head = headAt(data, end);
    if (!head) return undefined;
    const { kind, number, at } = head;
    end = kind === bytes || kind === text ? at + number : at;
    items += kind === array ? number : kind === map ? 2 * number : kind === tag ? 1 : 0;
  }
  return end <= data.length ? end : undefined;
}

function untagged(data: Buffer, start: number | undefined): Head | undefined {
  let head = start === undefined ? undefined : headAt(data, start);
  while (head?.kind === tag) head = headAt(data, head.at);
  return head;
}

/** Kubernetes writes its strings as bytes. */
function stringAt(data: Buffer, start: number | undefined): string | undefined {
  const head = untagged(data, start);
  return head?.kind === bytes || head?.kind === text
    ? data.toString('utf8', head.at, head.at + head.number)
    : undefined;
}

function findValue(data: Buffer, start: number | undefined, key: string): number | undefined {
  const head = untagged(data, start);
  if (head?.kind !== map) return undefined;
  let at: number | undefined = head.at;
  for (let left = head.number; left > 0 && at !== undefined; left--) {
    const value = endOfItem(data, at);
    if (value === undefined || stringAt(data, at) === key) return value;
    at = endOfItem(data, value);
  }
  return undefined;
}

/** The string that a path of keys leads to. */
export function stringIn(data: Buffer, ...path: string[]): string | undefined {
  return stringAt(
    data,
    path.reduce<number | undefined>((at, key) => findValue(data, at, key), 0),
  );
}

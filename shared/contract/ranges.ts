// Ranges of IP addresses, written as Kubernetes's flags take them.
import * as z from 'zod';

export interface Range {
  family: 4 | 6;
  prefix: number;
  first: bigint;
  last: bigint;
  /** As it was written. */
  text: string;
}

const rangeText = z.union([z.cidrv4(), z.cidrv6()]);

function numberOf(address: string): bigint {
  if (!address.includes(':')) return address.split('.').reduce((sum, part) => sum * 256n + BigInt(part), 0n);
  // A URL spells every IPv6 address in hexadecimal groups.
  const [head = [], tail = []] = new URL(`http://[${address}]`).hostname
    .slice(1, -1)
    .split('::')
    .map((half) => half.split(':').filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail].reduce(
    (sum, group) => sum * 65_536n + BigInt(`0x${group}`),
    0n,
  );
}

/** A range such as `10.96.0.0/12`. A single address counts as a range of one. */
export function tryParseRange(text: string): Range | undefined {
  const [family, bits] = text.includes(':') ? ([6, 128] as const) : ([4, 32] as const);
  const whole = text.includes('/') ? text : `${text}/${bits}`;
  if (!rangeText.safeParse(whole).success) return undefined;
  const [address = '', prefix] = whole.split('/');
  const size = 1n << BigInt(bits - Number(prefix));
  const first = (numberOf(address) / size) * size;
  return { family, prefix: Number(prefix), first, last: first + size - 1n, text };
}

/** The ranges in a list with commas. What is not a range is left out. */
export const rangesIn = (list: string | undefined): Range[] =>
  (list ?? '').split(',').flatMap((each) => tryParseRange(each.trim()) ?? []);

export const overlap = (one: Range, other: Range): boolean =>
  one.family === other.family && one.first <= other.last && other.first <= one.last;

export const contains = (outer: Range, inner: Range): boolean =>
  outer.family === inner.family && outer.first <= inner.first && inner.last <= outer.last;

/** Whether two lists have the same ranges, however they are spelt. */
export function areSameRanges(one: string | undefined, other: string | undefined): boolean {
  const essence = (list: string | undefined): string =>
    rangesIn(list)
      .map(({ family, first, prefix }) => `${family} ${first}/${prefix}`)
      .join();
  return essence(one) === essence(other);
}

/** The address at an offset in an IPv4 range. */
export const addressAt = ({ first }: Range, offset: number): string =>
  [24n, 16n, 8n, 0n].map((shift) => ((first + BigInt(offset)) >> shift) & 255n).join('.');

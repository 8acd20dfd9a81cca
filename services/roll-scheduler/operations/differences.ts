import type { SpecChange } from '../../../shared/contract/api.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';

const isSame = (one: unknown, other: unknown): boolean => canonicalJson(one) === canonicalJson(other);
const isMap = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;

/** An item that was put in or taken out must not make every later item look changed. */
function listDifferences(field: string, from: unknown[], to: unknown[]): SpecChange[] {
  const shortest = Math.min(from.length, to.length);
  let tail = 0;
  while (tail < shortest && isSame(from.at(-1 - tail), to.at(-1 - tail))) tail++;
  const [before, after] = [from.slice(0, from.length - tail), to.slice(0, to.length - tail)];
  return Array.from({ length: Math.max(before.length, after.length) }, (_, at) =>
    differences(`${field}.${at}`, before[at], after[at]),
  ).flat();
}

/** The innermost fields in which two configs differ. */
export function differences(field: string, from: unknown, to: unknown): SpecChange[] {
  if (isSame(from, to)) return [];
  if (Array.isArray(from) && Array.isArray(to)) return listDifferences(field, from, to);
  if (!isMap(from) || !isMap(to)) return [{ field, from, to }];
  return Object.keys({ ...from, ...to }).flatMap((key) => differences(`${field}.${key}`, from[key], to[key]));
}

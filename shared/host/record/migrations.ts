// How a stored record, and the slot config in a backup, are brought up to date. The first entry of each list leads
// from format 1 to format 2. shared/host/downgrade.ts says when format 1 is still written.
import * as z from 'zod';
import type { Migration } from '../../system/stored.ts';
import { fieldsAbsentIn } from './schema.ts';

const config = z.looseObject({
  spec: z.looseObject({ args: z.record(z.string(), z.array(z.string()).optional()).optional() }),
  emulates: z.string().optional(),
});
type Config = z.infer<typeof config>;

const journal = z.looseObject({ target: config.optional() }).optional();
const record = z.looseObject({
  slots: z.record(z.string(), config.optional()),
  previous: config.optional(),
  roll: journal,
  restoring: journal,
});

const flagFor = (minor: string): string => `--emulated-version=${minor}`;

/** Format 1 kept Baton's emulation flags among the user's own, and had `caDigests` under another name. */
function configFrom1({ authorities, ...old }: Config): Config {
  const { spec, emulates } = old;
  if (!emulates) return { ...old, caDigests: authorities };
  const own = Object.entries(spec.args ?? {})
    .map(([program, flags = []]) => [program, flags.filter((flag) => flag !== flagFor(emulates))] as const)
    .filter(([, flags]) => flags.length > 0);
  const args = own.length > 0 ? Object.fromEntries(own) : undefined;
  return { ...old, spec: { ...spec, args }, caDigests: authorities };
}

function configTo1({ caDigests, ...present }: Config): Config {
  const { spec, emulates } = present;
  if (!emulates) return { ...present, authorities: caDigests };
  const args = { ...spec.args };
  for (const program of ['apiserver', 'controllerManager', 'scheduler'])
    args[program] = [...(args[program] ?? []), flagFor(emulates)];
  return { ...present, spec: { ...spec, args }, authorities: caDigests };
}

function withEachConfig(data: unknown, change: (config: Config) => Config): z.infer<typeof record> {
  const copy = record.parse(data);
  for (const [name, slot] of Object.entries(copy.slots)) copy.slots[name] = slot && change(slot);
  for (const each of [copy.roll, copy.restoring]) if (each?.target) each.target = change(each.target);
  return { ...copy, previous: copy.previous && change(copy.previous) };
}

function recordFrom1(data: unknown): object {
  const migrated = withEachConfig(data, configFrom1);
  // Format 1 could carry a field over into a state in which it meant nothing.
  for (const field of fieldsAbsentIn(migrated.state)) delete migrated[field];
  return { incarnation: 'first', ...migrated };
}

export const recordMigrations: Migration[] = [recordFrom1];
export const configMigrations: Migration[] = [(data) => configFrom1(config.parse(data))];

/**
 * The fields of a record that a release of format 1 would drop, and thereby serve the wrong thing. A record with
 * one of them is written in the present format, which that release refuses.
 */
const beyondFormat1: string[] = [
  'storeDirs',
  'storeChange',
  'formerStores',
  'rekeyed',
  'formerFronts',
  'replica',
];

export function fitsFormat1(data: object): boolean {
  // That release could not start a slot's bridge again.
  const slots: { bridged?: unknown }[] = Object.values(Reflect.get(data, 'slots') ?? {});
  return (
    beyondFormat1.every((field) => Reflect.get(data, field) === undefined) &&
    !slots.some((each) => each?.bridged)
  );
}

export const recordInFormat1 = (data: object): object => withEachConfig(data, configTo1);
export const configInFormat1 = (data: object): object => configTo1(config.parse(data));

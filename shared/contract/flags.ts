// Reads command lines as Kubernetes's programs do.
import { minorsBetween } from './version.ts';

export function split(flag: string): { name: string; value: string | undefined } {
  const at = flag.indexOf('=');
  return at < 0
    ? { name: flag.slice(2), value: undefined }
    : { name: flag.slice(2, at), value: flag.slice(at + 1) };
}

/** The value that a command line gives a flag. The last one counts. */
export function valueIn(args: string[] | undefined, name: string): string | undefined {
  return args?.map(split).findLast((flag) => flag.name === name)?.value;
}

/** The value of each occurrence of a flag. */
export function valuesIn(args: string[] | undefined, name: string): string[] {
  return (args ?? []).map(split).flatMap((flag) => (flag.name === name ? (flag.value ?? '') : []));
}

/** The items of a flag that takes a list, to which each occurrence adds. Undefined if the flag is absent. */
export function listIn(args: string[] | undefined, name: string): string[] | undefined {
  const values = valuesIn(args, name);
  if (values.length === 0) return undefined;
  return values.flatMap((value) => value.split(',').flatMap((item) => item.trim() || []));
}

/** The parts of a cluster file that decide how its apiserver behaves. */
export interface ServerSettings {
  version: string;
  /** The minor that Baton makes the slot emulate. It comes from the record, never from the file. */
  emulates?: string;
  featureGates?: Record<string, boolean>;
  args?: { apiserver?: string[] };
}

export function emulatedVersion({
  args,
  emulates,
}: Pick<ServerSettings, 'args' | 'emulates'>): string | undefined {
  const minor = /(?:^|,)(?:kube=)?v?(\d{1,6}\.\d{1,6})/.exec(
    valueIn(args?.apiserver, 'emulated-version') ?? emulates ?? '',
  )?.[1];
  return minor && `v${minor}.0`;
}

/** The apiserver's feature gates that matter to Baton, each with the minor that turned it on by default. */
const betaSince = {
  AllowParsingUserUIDFromCertAuth: 'v1.33.0',
  RemoteRequestHeaderUID: 'v1.33.0',
  WatchListCompression: 'v1.37.0',
};

export function hasFeature(settings: ServerSettings, gate: keyof typeof betaSince): boolean {
  const given = new Map(Object.entries(settings.featureGates ?? {}));
  for (const pair of listIn(settings.args?.apiserver, 'feature-gates') ?? []) {
    const [name = '', value = ''] = pair.replace(/^kube:/, '').split('=');
    given.set(name.trim(), /^(1|t|true)$/i.test(value.trim()));
  }
  const isBeta = minorsBetween(betaSince[gate], emulatedVersion(settings) ?? settings.version) >= 0;
  return given.get(gate) ?? (isBeta && given.get('AllBeta') !== false);
}

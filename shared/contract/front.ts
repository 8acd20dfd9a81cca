// Which kind of front a cluster has.
import { hasFeature, listIn, type ServerSettings, valueIn } from './flags.ts';

export const frontKinds = ['passthrough', 'terminate'] as const;
export type FrontKind = (typeof frontKinds)[number];

interface Settings extends ServerSettings {
  distribution: string;
  front?: FrontKind;
}

/** For a spec that a host has stored. Its front was chosen by `frontFor`, and none means pass-through. */
export const terminates = (spec: Settings | undefined): boolean => spec?.front === 'terminate';

/** The apiserver's setting that a terminating front cannot honour, if there is one. */
export function flagAgainstTerminating({ args }: ServerSettings): string | undefined {
  // The front names its clients in these headers.
  const empty = ['requestheader-username-headers', 'requestheader-group-headers'].find(
    (name) => listIn(args?.apiserver, name)?.length === 0,
  );
  if (empty) return `an empty --${empty}`;
  // OpenSSL speaks these versions only if it also accepts weak signatures on certificates.
  const oldest = valueIn(args?.apiserver, 'tls-min-version') ?? '';
  return /^VersionTLS1[01]$/.test(oldest) ? `--tls-min-version=${oldest}` : undefined;
}

function losesUids(spec: ServerSettings): boolean {
  const named = listIn(spec.args?.apiserver, 'requestheader-uid-headers');
  const isCarried = hasFeature(spec, 'RemoteRequestHeaderUID') && named?.length !== 0;
  return hasFeature(spec, 'AllowParsingUserUIDFromCertAuth') && !isCarried;
}

/**
 * The front that a cluster file asks for. A file that names none keeps the front that is `serving`, and
 * gives a new cluster the terminating one, unless its settings work only on a direct connection.
 */
export function frontFor(file: Settings, serving?: Settings): FrontKind {
  if (file.front) return file.front;
  if (file.distribution !== 'kubernetes' || flagAgainstTerminating(file)) return 'passthrough';
  if (losesUids(file) && !(serving && losesUids(serving))) return 'passthrough';
  return !serving || terminates(serving) ? 'terminate' : 'passthrough';
}

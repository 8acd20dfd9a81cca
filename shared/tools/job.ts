import type { ToolName } from './catalog.ts';

export interface Watch {
  signal?: AbortSignal;
  onProgress?: (line: string) => void;
}

/** Where a package manager may work. */
export interface Workplace extends Watch {
  /** An empty directory, which the caller removes afterwards. */
  scratch: string;
}

/** What a source needs to put one tool into `<prefix>/bin`. */
export interface Job extends Workplace {
  name: ToolName;
  /** A tag. For Postgres it may also be a major, or undefined for the newest. */
  version: string | undefined;
  /** The entry's final place, which does not exist yet. It is on the file system of `scratch`. */
  prefix: string;
}

import type { ToolName } from './catalog.ts';

export interface Watch {
  signal?: AbortSignal;
  onProgress?: (line: string) => void;
}

/** What a source needs to put one tool into `<prefix>/bin`. */
export interface Job extends Watch {
  name: ToolName;
  /** A tag. For Postgres it may also be a major, or undefined for the newest. */
  version: string | undefined;
  /** The entry's final place, which does not exist yet. */
  prefix: string;
  /** An empty directory on the same file system, removed afterwards. */
  scratch: string;
}

import { checkState } from '../../../shared/host/install/check.ts';
import type { Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: "exit 0 if this release can read the host's state",
  description:
    "Exits with 0 if this release can read the host's config and records. An install, an upgrade and a rollback each run it before they switch to a release.",
  examples: [''],
  run: checkState,
};

import { stackOf } from '../../../contract/cluster.ts';
import { findTool } from '../../members/programs.ts';
import { initialiseCredentials } from '../../pki/credentials.ts';
import type { Distribution } from '../distribution.ts';
import { copySettings } from '../settings.ts';
import { apiserver, issueServing } from './apiserver.ts';
import { controllerManager, scheduler } from './controllers.ts';
import { checkFlags } from './flags.ts';

/** Upstream's kube-apiserver, kube-controller-manager and kube-scheduler. */
export const kubernetes: Distribution = {
  members({ spec }) {
    const stack = stackOf(spec);
    return [
      apiserver,
      ...(stack.includes('controllerManager') ? [controllerManager] : []),
      ...(stack.includes('scheduler') ? [scheduler] : []),
    ];
  },
  check: (host, { spec }, serving) => checkFlags(host, spec, serving),
  findPrograms: (host, _, version, context) => findTool(host, 'kubernetes', version, context),
  initialise: initialiseCredentials,
  furnish: copySettings,
  addName: issueServing,
};

import { stackOf } from '../../../contract/cluster.ts';
import { verifiedKubeletsFile } from '../../../host/kubelet-trust.ts';
import { replaceFile } from '../../../system/files.ts';
import { tunnelServer } from '../../addons/tunnel/server.ts';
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
      ...(spec.network?.tunnel ? [tunnelServer] : []),
      apiserver,
      ...(stack.includes('controllerManager') ? [controllerManager] : []),
      ...(stack.includes('scheduler') ? [scheduler] : []),
    ];
  },
  check: (host, { spec }, serving) => checkFlags(host, spec, serving),
  findPrograms: (host, _, version, context) => findTool(host, 'kubernetes', version, context),
  async initialise(slot) {
    await initialiseCredentials(slot);
    if (!slot.record.adoption) replaceFile(slot.pki(verifiedKubeletsFile), '');
  },
  furnish: copySettings,
  addName: issueServing,
};

import { otherSlot } from '../../../contract/fields.ts';
import { parseVersion, tagOf } from '../../../contract/version.ts';
import { unreadiness } from '../../../host/access.ts';
import { serverOf } from '../../../host/record.ts';
import { type Api, using } from '../../../kube/api.ts';
import { lastWords } from '../../../system/logs.ts';
import { listensOn } from '../../../system/procfs.ts';
import type { GateContext, Member } from '../../members/member.ts';
import { storeClientTls } from '../../stores/tls.ts';
import { matchCas, pointAtFront, resetCredentials } from './credentials.ts';
import { serverArgs } from './flags.ts';
import { isolate } from './isolation.ts';
import { takeManifests } from './manifests.ts';
import { agentTokenPath, passwordIn, readToken, tokenFile } from './token.ts';

/** The packaged add-ons that have a Deployment before any node has joined. */
const deployments = ['coredns', 'local-storage', 'metrics-server'];

/** Until this answers, a node that joins is refused. It takes the node password, and no certificate of an admin. */
async function awaitsControllers({ slot, signal, client }: GateContext): Promise<string | undefined> {
  const anonymous = client('supervisor', () => slot.apiAt('server'));
  const authorization = `Basic ${Buffer.from(`node:${passwordIn(readToken(agentTokenPath(slot)))}`).toString('base64')}`;
  const { status } = await anonymous.fetch('/v1-k3s/readyz', { headers: { authorization }, signal });
  return status === 200 ? undefined : `/v1-k3s/readyz answered ${status}`;
}

async function awaitsAddons({ slot, signal }: GateContext, api: Api): Promise<string | undefined> {
  if (slot.record.createdAt || deployments.every((name) => slot.spec.k3s?.disable?.includes(name)))
    return undefined;
  const { items } = await api.list('/apis/apps/v1/namespaces/kube-system/deployments', { signal });
  return items.length > 0 ? undefined : 'its add-ons have no Deployment in kube-system yet';
}

/** One process with the apiserver and all controllers in it. */
export const server: Member = {
  name: 'k3s',
  role: 'server',
  listens: true,
  // It unpacks another program, becomes that, and erases its arguments.
  opaque: true,
  ports: ['server', 'apiserver', 'controllerManager', 'scheduler', 'cloudControllerManager'],
  innerLeases: ['k3s', 'kube-controller-manager', 'k3s-cloud-controller-manager', 'kube-scheduler'],
  async prepare(slot) {
    for (const path of [slot.pki(tokenFile), agentTokenPath(slot)]) readToken(path);
    await Promise.all([storeClientTls(slot), resetCredentials(slot)]);
    if (slot.name === slot.record.activeSlot && !serverOf(slot.record, otherSlot(slot.name)))
      takeManifests(slot);
    return { program: slot.program('k3s').path, args: serverArgs(slot), ...isolate(slot) };
  },
  gate: {
    passes: 5,
    async probe(context) {
      const { slot, pid, logPath, signal, client } = context;
      // It has written its CAs by the time that it listens.
      if (!listensOn(pid, slot.port('server'))) return `it is not listening: ${lastWords(logPath)}`;
      await matchCas(slot);
      const api = client('server', () => slot.api());
      const problem =
        (await unreadiness(api, slot.config, signal)) ??
        (await awaitsControllers(context)) ??
        (await awaitsAddons(context, api));
      if (!problem) pointAtFront(slot);
      return problem;
    },
  },
  async runningVersion(slot, signal) {
    const { gitVersion } = await using(slot.api(), (api) =>
      api.json<{ gitVersion: string }>('/version', { signal }),
    );
    return tagOf(parseVersion(gitVersion));
  },
};

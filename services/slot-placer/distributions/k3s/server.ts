import { otherSlot } from '../../../../shared/contract/fields.ts';
import { parseVersion, tagOf } from '../../../../shared/contract/version.ts';
import { serverOf } from '../../../../shared/host/record.ts';
import { unreadiness } from '../../../../shared/kube/access.ts';
import { type Api, using } from '../../../../shared/kube/api.ts';
import { lastWords } from '../../../../shared/system/logs.ts';
import { listensOn } from '../../../../shared/system/procfs.ts';
import type { GateContext, Member } from '../../members/member.ts';
import { storeClientTls } from '../../stores/tls.ts';
import { matchAuthorities, pointAtFront, resetCredentials } from './credentials.ts';
import { serverArgs } from './flags.ts';
import { isolate } from './isolation.ts';
import { takeManifests } from './manifests.ts';
import { agentTokenPath, passwordIn, readToken, tokenFile } from './token.ts';

/** The packaged add-ons that have a Deployment before any node has joined. */
const deployments = ['coredns', 'local-storage', 'metrics-server'];

/** Until this answers, a node that joins is refused. It takes the node password, and no certificate of an admin. */
async function awaitsControllers({ site, signal, client }: GateContext): Promise<string | undefined> {
  const anonymous = client('supervisor', () => site.apiAt('server'));
  const authorization = `Basic ${Buffer.from(`node:${passwordIn(readToken(agentTokenPath(site)))}`).toString('base64')}`;
  const { status } = await anonymous.fetch('/v1-k3s/readyz', { headers: { authorization }, signal });
  return status === 200 ? undefined : `/v1-k3s/readyz answered ${status}`;
}

async function awaitsAddons({ site, signal }: GateContext, api: Api): Promise<string | undefined> {
  if (site.record.createdAt || deployments.every((name) => site.spec.k3s?.disable?.includes(name)))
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
  async prepare(site) {
    for (const path of [site.pki(tokenFile), agentTokenPath(site)]) readToken(path);
    await Promise.all([storeClientTls(site), resetCredentials(site)]);
    if (site.slot === site.record.activeSlot && !serverOf(site.record, otherSlot(site.slot)))
      takeManifests(site);
    return { program: site.program('k3s').path, args: serverArgs(site), ...isolate(site) };
  },
  gate: {
    passes: 5,
    async probe(context) {
      const { site, pid, logPath, signal, client } = context;
      // It has written its CAs by the time that it listens.
      if (!listensOn(pid, site.port('server'))) return `it is not listening: ${lastWords(logPath)}`;
      await matchAuthorities(site);
      const api = client('server', () => site.api());
      const problem =
        (await unreadiness(api, site.recipe, signal)) ??
        (await awaitsControllers(context)) ??
        (await awaitsAddons(context, api));
      if (!problem) pointAtFront(site);
      return problem;
    },
  },
  async runningVersion(site, signal) {
    const { gitVersion } = await using(site.api(), (api) =>
      api.json<{ gitVersion: string }>('/version', { signal }),
    );
    return tagOf(parseVersion(gitVersion));
  },
};

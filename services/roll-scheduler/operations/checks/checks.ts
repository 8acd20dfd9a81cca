import type { Check } from '../../../../shared/contract/check.ts';
import type { Inspection, Plan } from '../../../../shared/contract/host.ts';
import { nodeSkew } from '../../../../shared/contract/nodes.ts';
import { isUrgent, type Operation, optionsOf } from '../../../../shared/contract/operation.ts';
import { changesMinor } from '../../../../shared/contract/plan.ts';
import { minorsBetween, tryParseVersion } from '../../../../shared/contract/version.ts';
import type { ErrorCode, Failure } from '../../../../shared/system/errors.ts';
import { serverSkew } from './skew.ts';

// The checks of a roll. `baton plan` shows the same ones.

const ok = (name: string, message: string): Check => ({ name, level: 'ok', message });

export function checkOf(name: string, failure: Failure | undefined, fine: string): Check {
  return failure ? { name, level: 'blocking', message: failure.message } : ok(name, fine);
}

export function versionProblem(operation: Operation, plan: Plan): Failure | undefined {
  const { expectVersion } = optionsOf(operation);
  if (!expectVersion || expectVersion === plan.fromVersion) return serverSkew(plan);
  return {
    code: 'UnexpectedVersion',
    message: `the request expects ${expectVersion}, and the cluster runs ${plan.fromVersion}`,
  };
}

export function endpointProblem({ advertised, endpoints }: Inspection): Failure | undefined {
  if (endpoints.join() === advertised) return undefined;
  return {
    code: 'EndpointMismatch',
    message: `the kubernetes EndpointSlice holds [${endpoints.join(', ')}], not ${advertised}: find what else writes it`,
  };
}

/** It looks to the end of the route, since each new server begins its count anew. */
function removedApis(plan: Plan, { deprecated }: Inspection): Check {
  const name = 'deprecatedApis';
  if (!deprecated)
    return {
      name,
      level: 'notice',
      message: "the server's metrics cannot be read, so the APIs in use are unknown",
    };
  const target = plan.ahead?.at(-1) ?? plan.toActsAs;
  const removed = deprecated.filter(
    ({ removedIn }) =>
      minorsBetween(plan.fromActsAs, `v${removedIn}.0`) > 0 && minorsBetween(`v${removedIn}.0`, target) >= 0,
  );
  if (removed.length === 0)
    return ok(name, 'since the server started, no client has used an API that the target removes');
  return {
    name,
    level: 'advisory',
    message: `clients use ${removed.map(({ api, removedIn }) => `${api}, which ${removedIn} removes`).join('; ')}`,
  };
}

/** A server of the same minor finds all that it would write already there. */
function blockingWebhooks(plan: Plan, { webhooks }: Inspection): Check {
  const name = 'webhooks';
  if (!webhooks) return { name, level: 'notice', message: 'the webhooks cannot be listed' };
  if (webhooks.length === 0)
    return ok(name, 'no fail-closed webhook covers what a server writes as it starts');
  const each = webhooks.map((webhook) => `${webhook.name} (${webhook.resources.join(', ')})`);
  return {
    name,
    level: changesMinor(plan) ? 'advisory' : 'notice',
    message: `fail-closed webhooks could block a new minor's start: ${each.join('; ')}`,
  };
}

/** The webhook would keep the new controllers from leading, at a point where a new minor cannot be undone. */
function leaseWebhooks({ leases }: Inspection): Check[] {
  const name = 'leases';
  if (!leases) return [];
  if (leases.webhooks.length === 0) return [ok(name, 'no webhook is called for leases')];
  const called = `these webhooks are called for leases: ${leases.webhooks.join(', ')}`;
  if (!leases.problem) return [ok(name, called)];
  return [
    { name, level: 'advisory', message: `${leases.problem}, so the controllers could not move; ${called}` },
  ];
}

/** An image's tag is weaker evidence than a kubelet's own word, so --force passes this check. */
function kubeProxySkew(plan: Plan, { kubeProxies }: Inspection): Check {
  const name = 'kubeProxy';
  if (!kubeProxies) return { name, level: 'notice', message: 'the pods of kube-proxy cannot be listed' };
  const versioned = kubeProxies.filter(({ version }) => tryParseVersion(version));
  for (const server of [plan.toActsAs, ...(plan.ahead ?? [])])
    for (const { pod, version } of versioned) {
      const why = nodeSkew(version, server);
      if (why)
        return {
          name,
          level: changesMinor(plan) ? 'advisory' : 'notice',
          message: `the kube-proxy of pod ${pod} (${version}) ${why} ${server}`,
        };
    }
  const unknown = kubeProxies.find((each) => !versioned.includes(each));
  if (unknown) return { name, level: 'notice', message: `the image of pod ${unknown.pod} names no version` };
  return ok(name, versioned.length > 0 ? 'every kube-proxy fits the target' : 'no pod runs kube-proxy');
}

export function clusterChecks(plan: Plan, inspection: Inspection): Check[] {
  return [
    kubeProxySkew(plan, inspection),
    removedApis(plan, inspection),
    blockingWebhooks(plan, inspection),
    ...leaseWebhooks(inspection),
  ];
}

/** The advisory checks that do not pass. An urgent roll is not held up by any. */
export function objections(operation: Operation, checks: Check[]): Check[] {
  return isUrgent(operation) ? [] : checks.filter(({ level }) => level === 'advisory');
}

/** The code with which a roll fails at a check, where that is not `CheckFailed`. */
const codes: Record<string, ErrorCode> = {
  skew: 'VersionSkew',
  kubelets: 'VersionSkew',
  endpoint: 'EndpointMismatch',
  connections: 'DatabaseFull',
  answers: 'NotAnswering',
};

/** Why these checks stop the roll, if they do. */
export function refusalBy(operation: Operation, checks: Check[]): Failure | undefined {
  const blocking = checks.find(({ level }) => level === 'blocking');
  if (blocking) return { code: codes[blocking.name] ?? 'CheckFailed', message: blocking.message };
  const unmet = objections(operation, checks).map(({ name, message }) => `${name}: ${message}`);
  if (unmet.length === 0 || optionsOf(operation).force) return undefined;
  return { code: 'CheckFailed', message: `${unmet.join('. ')}. To roll all the same, pass --force` };
}

import type { V1ValidatingWebhook, V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import type { Inspection } from '../../shared/contract/host.ts';
import type { Api } from '../../shared/kube/api.ts';

const mostWebhooks = 50;

/** What an apiserver of a new minor creates or updates before it is ready, by API group. */
const startUpWrites: Record<string, string[]> = {
  '': ['namespaces'],
  'networking.k8s.io': ['servicecidrs', 'ipaddresses'],
  'rbac.authorization.k8s.io': ['clusterroles', 'clusterrolebindings', 'roles', 'rolebindings'],
  'flowcontrol.apiserver.k8s.io': ['flowschemas', 'prioritylevelconfigurations'],
  'scheduling.k8s.io': ['priorityclasses'],
  'apiregistration.k8s.io': ['apiservices'],
};

/** Whether a webhook's rules cover writes of a resource. A selector or a condition may yet spare them. */
function covers({ rules = [] }: V1ValidatingWebhook, group: string, resource: string): boolean {
  const has = (list: string[] | undefined, ...wanted: string[]): boolean =>
    list?.some((each) => each === '*' || wanted.includes(each)) ?? false;
  return rules.some(
    (rule) =>
      has(rule.operations, 'CREATE', 'UPDATE') &&
      has(rule.apiGroups, group) &&
      has(rule.resources, resource, '*/*'),
  );
}

/** Those of the start-up writes that a webhook could refuse. */
export function guardedWrites(webhook: V1ValidatingWebhook): string[] {
  if (webhook.failurePolicy === 'Ignore') return [];
  return Object.entries(startUpWrites).flatMap(([group, resources]) =>
    resources.filter((resource) => covers(webhook, group, resource)),
  );
}

/** All admission webhooks, each named `CONFIGURATION/WEBHOOK`. Undefined if they cannot be listed. */
export async function listWebhooks(
  api: Api,
  signal: AbortSignal,
): Promise<V1ValidatingWebhook[] | undefined> {
  const lists = await Promise.all(
    ['validating', 'mutating'].map((kind) =>
      api.list<V1ValidatingWebhookConfiguration>(
        `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`,
        { signal },
      ),
    ),
  ).catch(() => undefined);
  return lists
    ?.flatMap(({ items }) => items)
    .flatMap(({ metadata, webhooks = [] }) =>
      webhooks.map((webhook) => ({ ...webhook, name: `${metadata?.name}/${webhook.name}` })),
    );
}

export function onStartUp(webhooks: V1ValidatingWebhook[]): Inspection['webhooks'] {
  return webhooks
    .map((webhook) => ({ name: webhook.name, resources: guardedWrites(webhook) }))
    .filter(({ resources }) => resources.length > 0)
    .slice(0, mostWebhooks);
}

/** A fail-open webhook counts too, since it can hold a write up for longer than a controller waits. */
export function onLeases(webhooks: V1ValidatingWebhook[]): string[] {
  return webhooks
    .filter((webhook) => covers(webhook, 'coordination.k8s.io', 'leases'))
    .map(({ name }) => name)
    .slice(0, mostWebhooks);
}

import { image } from '../support/host/image.ts';

/** A pod on one node, which a Service of the same name selects. By default it sleeps. */
export const pod = (name, node, container = {}, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, labels: { app: name } },
  spec: {
    nodeSelector: { 'kubernetes.io/hostname': node.name },
    terminationGracePeriodSeconds: 1,
    containers: [{ name, image, ...container }],
    ...spec,
  },
});

export const service = (name, port, targetPort, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ port, targetPort }], ...spec },
});

/** The Service `web`, whose one pod answers with the name of its node. */
export const web = (node, serviceSpec) => [
  pod('web', node, {
    command: ['sh', '-c', 'echo "$NODE" >/tmp/index.html; exec httpd -f -p 8080 -h /tmp'],
    env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
  }),
  service('web', 80, 8080, serviceSpec),
];

/** Binds a role to the service account `account` of the namespace `default`, in one namespace or in all. */
export const grant = (account, kind, role, namespace) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
  metadata: { name: `${account}:${role}`, namespace },
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: role },
  subjects: [{ kind: 'ServiceAccount', name: account, namespace: 'default' }],
});

/** A service account, and a cluster role of the same name that gives it these rules. */
export const account = (name, rules) => [
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name }, rules },
  grant(name, 'ClusterRole', name),
];

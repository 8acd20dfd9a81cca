import { runE2e } from '../support/e2e.ts';

const groups = String.raw`\[sig-(api-machinery|auth)\]`;

/** These run a pod, or count the nodes. */
const needANode = [
  'AdmissionWebhook',
  'Aggregator',
  'CustomResourceConversionWebhook',
  'CustomResourceFieldSelectors',
  String.raw`Garbage collector.*\[Serial\]`,
  'Namespaces.*all pods are removed',
  'OrderedNamespaceDeletion',
  'Projected PodCertificate',
  'ServiceAccountIssuerDiscovery',
  'ServiceAccounts should mount',
  'ClusterTrustBundleProjection. should',
];

/**
 * Runs the conformance tests of API machinery and auth that need no node, and whose names match `focus` and not `skip`.
 * The one that upstream marks as slow is left out: it waits for the store's compaction, for up to ten minutes.
 */
export function runConformance({ focus = '', skip = [] }, place) {
  const choice = {
    labels: 'Conformance && !Slow',
    focus: `${groups}.*(${focus})`,
    skip: [...needANode, ...skip],
  };
  return runE2e(choice, {
    ...place,
    flags: ['--allowed-not-ready-nodes=-1', '--minStartupPods=-1', '--num-nodes=0'],
  });
}

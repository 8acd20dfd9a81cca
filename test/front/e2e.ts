import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { isOffline } from '../support/offline.ts';
import { e2eProgram, newestKubectl } from '../support/upstream.ts';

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
export async function runConformance({ focus = '', skip = [] }, { kubeconfig, dir, signal }) {
  if (!isOffline()) throw new Error("upstream's e2e program runs only under test/support/offline.sh");
  const home = mkdtempSync(join(dir, 'e2e-'));
  const report = join(home, 'report.json');
  const args = [
    ...[`--kubeconfig=${kubeconfig}`, `--kubectl-path=${newestKubectl.program}`, '--provider=skeleton'],
    ...['--allowed-not-ready-nodes=-1', '--minStartupPods=-1', '--num-nodes=0', '--disable-log-dump'],
    ...['--ginkgo.no-color', `--ginkgo.json-report=${report}`, '--ginkgo.label-filter=Conformance && !Slow'],
    `--ginkgo.focus=${groups}.*(${focus})`,
    `--ginkgo.skip=${[...needANode, ...skip].join('|')}`,
  ];
  const { exitCode, all } = await execa(e2eProgram.program, args, {
    cwd: home,
    env: { HOME: home, TMPDIR: home, PATH: process.env.PATH },
    extendEnv: false,
    all: true,
    reject: false,
    cancelSignal: signal,
  });
  if (!existsSync(report)) throw new Error(`the e2e program exited with ${exitCode}:\n${all.slice(-3000)}`);
  const [{ SpecReports }] = JSON.parse(readFileSync(report, 'utf8'));
  const nameOf = (spec) =>
    [...(spec.ContainerHierarchyTexts ?? []), spec.LeafNodeText || spec.LeafNodeType].join(' ');
  return {
    exitCode,
    passed: SpecReports.filter(({ LeafNodeType, State }) => LeafNodeType === 'It' && State === 'passed').map(
      nameOf,
    ),
    // A test that was chosen and then skipped itself has a reason here too.
    notPassed: SpecReports.filter(({ Failure }) => Failure).map(
      (spec) => `${nameOf(spec)}: ${spec.Failure.Message}`,
    ),
  };
}

import { coreDnsVersion } from '../../shared/contract/network.ts';
import { newestTested, testedReleases } from '../../shared/contract/support.ts';
import { catalog, konnectivityBuild } from '../../shared/tools/catalog.ts';
import { prepareModule } from '../../shared/tools/go-module.ts';
import { prepareKubernetesModule } from '../../shared/tools/index.ts';
import { goProgram } from './go-program.ts';

/** Upstream supports three minors at a time. The oldest is first. */
export const supportedVersions = testedReleases.slice(-3).map(({ version }) => version);

function fromKubernetes(version, name, main, command = ['build']) {
  const prepare = (go) => prepareKubernetesModule(go, version);
  return goProgram({
    name,
    entry: `kubernetes-${version}`,
    prepare,
    command,
    main,
  });
}

function fromModules(name, version, modules, path = '') {
  const prepare = (go) => prepareModule(go, modules, version);
  return goProgram({ name, entry: `${name}-${version}`, prepare, main: `${modules[0]}${path}` });
}

export const newestKubectl = fromKubernetes(newestTested, 'kubectl', 'k8s.io/kubernetes/cmd/kubectl');
export const e2eProgram = fromKubernetes(newestTested, 'e2e.test', 'k8s.io/kubernetes/test/e2e', [
  'test',
  '-c',
  '-vet=off',
]);
/** It shares the tests of `e2eProgram` out among processes. */
export const ginkgo = fromKubernetes(newestTested, 'ginkgo', 'github.com/onsi/ginkgo/v2/ginkgo');
export const sampleApiserver = fromKubernetes(newestTested, 'sample-apiserver', 'k8s.io/sample-apiserver');
/** The program that most pods of upstream's tests run. */
export const agnhost = fromKubernetes(newestTested, 'agnhost', 'k8s.io/kubernetes/test/images/agnhost');

/** The tests with nodes upgrade from the first of these versions to the second. */
export const nodeVersions = supportedVersions.slice(-2);
export const builtNodeProgram = (version, name) =>
  fromKubernetes(version, name, `k8s.io/kubernetes/cmd/${name}`);

export const konnectivityVersion = catalog.konnectivity.defaultVersion;
export const proxyAgent = fromModules(
  'proxy-agent',
  konnectivityVersion,
  konnectivityBuild.modules,
  '/cmd/agent',
);
export const coreDns = fromModules('coredns', coreDnsVersion, ['github.com/coredns/coredns']);
/** Later releases need a newer Go than Kubernetes does. */
export const metricsServer = fromModules(
  'metrics-server',
  'v0.9.0',
  ['sigs.k8s.io/metrics-server'],
  '/cmd/metrics-server',
);

/** Everything that this file can build. */
export const upstreamPrograms = [
  ...[newestKubectl, e2eProgram, ginkgo, sampleApiserver, agnhost, proxyAgent, coreDns, metricsServer],
  ...nodeVersions.flatMap((version) =>
    ['kubelet', 'kubeadm', 'kube-proxy'].map((name) => builtNodeProgram(version, name)),
  ),
];

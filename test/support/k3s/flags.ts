import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { fatal } from './process.ts';

const words = (text) => text.trim().split(/\s+/);
const switches = words(`debug alsologtostderr tls-san-security flannel-ipv6-masq flannel-external-ip
  cluster-init cluster-reset kine-tls etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-compress
  etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure disable-scheduler disable-cloud-controller
  disable-kube-proxy disable-network-policy disable-helm-controller disable-apiserver disable-etcd
  disable-controller-manager embedded-registry supervisor-metrics with-node-id docker nonroot-devices
  disable-default-registry-endpoint protect-kernel-defaults secrets-encryption enable-pprof rootless
  prefer-bundled-bin selinux disable-agent`);
const numbers = words(`v https-listen-port supervisor-port apiserver-port advertise-port lb-server-port
  etcd-snapshot-retention`);
const fromEnvironment = words(`data-dir token token-file agent-token agent-token-file node-name
  datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile`);
const texts = words(`config vmodule log bind-address apiserver-bind-address advertise-address tls-san
  cluster-cidr service-cidr service-node-port-range cluster-dns cluster-domain flannel-backend
  egress-selector-mode servicelb-namespace write-kubeconfig write-kubeconfig-mode write-kubeconfig-group
  helm-job-image server cluster-reset-restore-path kube-apiserver-arg etcd-arg kube-controller-manager-arg
  kube-scheduler-arg kube-cloud-controller-manager-arg etcd-snapshot-name etcd-snapshot-schedule-cron
  etcd-snapshot-reconcile-interval etcd-snapshot-dir etcd-s3-endpoint etcd-s3-endpoint-ca
  etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token etcd-s3-bucket etcd-s3-bucket-lookup-type
  etcd-s3-region etcd-s3-folder etcd-s3-proxy etcd-s3-config-secret etcd-s3-timeout
  default-local-storage-path disable node-label node-taint image-credential-provider-bin-dir
  image-credential-provider-config container-runtime-endpoint default-runtime image-service-endpoint
  pause-image snapshotter private-registry system-default-registry airgap-extra-registry node-ip
  node-external-ip node-internal-dns node-external-dns resolv-conf flannel-iface flannel-conf
  flannel-cni-conf vpn-auth vpn-auth-file kubelet-arg kube-proxy-arg secrets-encryption-provider`);
const known = new Set([...switches, ...numbers, ...fromEnvironment, ...texts]);
const aliases = new Map(
  words(`c:config d:data-dir i:node-ip l:log o:write-kubeconfig s:server t:token
    kube-controller-arg:kube-controller-manager-arg
    kube-cloud-controller-arg:kube-cloud-controller-manager-arg`).map((pair) => pair.split(':')),
);

function misuse(message) {
  process.stdout.write(`Incorrect Usage: ${message}\n\nNAME:\n   k3s server - Run management server\n`);
  fatal(message);
}

/** As Go's parser does, it stops in silence at the first word that is not a flag. */
function pairsIn([...rest]) {
  const pairs = [];
  while (/^--?[^-]/.test(rest[0] ?? '')) {
    const [, given, attached] = /^--?([^=]*)(?:=(.*))?$/s.exec(rest.shift());
    const name = aliases.get(given) ?? given;
    if (!known.has(name)) misuse(`flag provided but not defined: -${given}`);
    const value = attached ?? (switches.includes(name) ? 'true' : rest.shift());
    if (value === undefined) misuse(`flag needs an argument: -${given}`);
    if (numbers.includes(name) && !/^-?\d+$/.test(value))
      misuse(`invalid value "${value}" for flag -${given}: parse error`);
    pairs.push([name, value]);
  }
  return pairs;
}

function pairsInConfig(file) {
  const dropIns = existsSync(`${file}.d`) ? readdirSync(`${file}.d`).sort() : [];
  const paths = [
    file,
    ...dropIns.filter((name) => /\.ya?ml$/i.test(name)).map((name) => `${file}.d/${name}`),
  ];
  const merged = Object.assign(
    {},
    ...paths.filter(existsSync).map((path) => parse(readFileSync(path, 'utf8'))),
  );
  return Object.entries(merged).flatMap(([name, value]) => [value].flat().map((each) => [name, `${each}`]));
}

export function readFlags(argv) {
  const given = pairsIn(argv);
  const config = process.env.K3S_CONFIG_FILE || given.find(([name]) => name === 'config')?.[1];
  const pairs = [
    ...fromEnvironment.map((name) => [name, process.env[`K3S_${name.toUpperCase().replaceAll('-', '_')}`]]),
    ...pairsInConfig(config ?? '/etc/rancher/k3s/config.yaml'),
    ...given,
  ];
  const all = (name) => pairs.filter(([each]) => each === name).map(([, value]) => value);
  return {
    all,
    one: (name) => all(name).at(-1),
    on: (name) => /^(1|t|true)$/i.test(all(name).at(-1)),
    list: (name) => all(name).flatMap((value) => value.split(',')),
  };
}

/** A component's flags, each with its values: `a=b` replaces a default, `a+=b` and `a-=b` add to it. */
export function overlay(defaults, extras) {
  const given = {};
  for (const extra of extras) {
    const [, name, sign, value = 'true'] = /^(?:--)?(.*?)([+-]?)(?:=(.*))?$/s.exec(extra);
    const before = given[name] ?? (sign && defaults[name] ? [defaults[name]] : []);
    given[name] = sign === '-' ? [value, ...before] : [...before, value];
  }
  const set = Object.entries(defaults).filter(([, value]) => value);
  return { ...Object.fromEntries(set.map(([name, value]) => [name, [value]])), ...given };
}

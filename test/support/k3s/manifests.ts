import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { sleep } from '../../../shared/system/time.ts';
import { log, minor, write } from './process.ts';

const group = 'k3s.cattle.io';
const owned = 'stand-in.k3s.cattle.io/objects';
const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const addonKind = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `addons.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind: 'Addon', plural: 'addons' },
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  },
};
const labels = { 'k8s-app': 'kube-dns' };
const image = `rancher/mirrored-coredns-coredns:${minor < 34 ? '1.12.3' : '1.13.1'}`;
const coredns = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'coredns', namespace: 'kube-system', labels },
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'coredns', image }] } },
  },
};
const localStorage = (dir) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'local-path-config', namespace: 'kube-system' },
  data: {
    'config.json': JSON.stringify({
      nodePathMap: [{ node: 'DEFAULT_PATH_FOR_NON_LISTED_NODES', paths: [dir] }],
    }),
  },
});
// These are empty, but still overwrite a user's file of the same name.
const packaged = ['ccm', 'rolebindings', 'runtimes', 'traefik', 'metrics-server/auth-reader'];

const isDisabled = (file, disabled) =>
  disabled.some((name) => file.startsWith(`${name}/`) || basename(file).replace(/\.\w+$/, '') === name);

async function apply(api, body) {
  const { apiVersion, kind, metadata } = body;
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  const type = (await api.json(root)).resources.find(
    (each) => each.kind === kind && !each.name.includes('/'),
  );
  if (!type) throw new Error(`the server has no kind ${kind} in ${apiVersion}`);
  const scope = type.namespaced ? `/namespaces/${metadata.namespace ?? 'default'}` : '';
  const path = `${root}${scope}/${type.name}/${metadata.name}`;
  const headers = { 'content-type': 'application/apply-patch+yaml' };
  await api.json(`${path}?fieldManager=deploy&force=true`, { method: 'PATCH', headers, body });
  return path;
}

async function deploy(api, file, { forced, disabled }) {
  const [name] = basename(file).split('.');
  const addonPath = `/apis/${group}/v1/namespaces/kube-system/addons/${name}`;
  const before = await api.find(addonPath);
  const content = disabled ? '' : readFileSync(file, 'utf8');
  const checksum = createHash('sha256').update(content).digest('hex');
  if (!forced && !disabled && before?.spec.checksum === checksum) return;

  const paths = [];
  for (const document of parseAllDocuments(content)) {
    if (document.errors.length > 0) throw document.errors[0];
    const object = document.toJS();
    for (const each of object?.items ?? (object ? [object] : [])) paths.push(await apply(api, each));
  }
  for (const path of JSON.parse(before?.metadata.annotations?.[owned] ?? '[]'))
    if (!paths.includes(path)) await api.find(path, { method: 'DELETE' });
  if (disabled) return api.find(addonPath, { method: 'DELETE' }).then(() => rmSync(file));
  const metadata = { name, namespace: 'kube-system', annotations: { [owned]: JSON.stringify(paths) } };
  await apply(api, { apiVersion: `${group}/v1`, kind: 'Addon', metadata, spec: { source: file, checksum } });
}

/** Links to directories are followed once. A dangling link fails the whole pass, as it does in k3s. */
function walk(path, follow = true) {
  const isLink = lstatSync(path).isSymbolicLink();
  if ((isLink && !follow) || !statSync(path).isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => walk(`${path}/${name}`, follow && !isLink));
}

export async function stageManifests(api, { disabled, volumeDir }) {
  await apply(api, addonKind);
  while (!(await api.find(`/apis/${group}/v1/addons`).catch(() => false))) await sleep(100);
  const objects = { coredns, 'local-storage': localStorage(volumeDir) };
  for (const name of [...Object.keys(objects), ...packaged].filter((each) => !isDisabled(each, disabled)))
    write(
      `manifests/${name}.yaml`,
      objects[name] ? stringify(objects[name], { aliasDuplicateObjects: false }) : '',
    );
}

/** Every server does this, whoever leads. The objects of a file that has gone are left alone. */
export async function watchManifests(api, settings) {
  const root = resolve('manifests');
  const applied = new Map();
  async function pass(forced) {
    const files = walk(root).sort();
    const names = files.map((file) => basename(file));
    const errors = [];
    for (const file of files.filter((each) => /\.(ya?ml|json)$/i.test(each))) {
      const disabled = isDisabled(file.slice(root.length + 1), settings.disabled);
      const skipped = basename(file).startsWith('.') || names.includes(`${basename(file)}.skip`);
      const { mtimeMs } = lstatSync(file);
      if (!disabled && (skipped || (!forced && applied.get(file) === mtimeMs))) continue;
      await deploy(api, file, { forced, disabled }).then(
        () => applied.set(file, mtimeMs),
        ({ message }) => errors.push(`failed to process ${file}: ${message}`),
      );
    }
    if (errors.length > 0) throw new Error(errors.join(', '));
  }
  for (let forced = true; ; await sleep(15_000)) {
    try {
      await pass(forced);
      forced = false;
    } catch ({ message }) {
      log('error', `Failed to process config: ${message}`);
    }
  }
}

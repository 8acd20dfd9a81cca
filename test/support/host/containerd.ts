import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../cluster.ts';
import { buildImage, image, missingForImage } from './image.ts';
import { notOnPath } from './requirements.ts';

export const missingForContainerd = () => [
  ...notOnPath('containerd', 'ctr', 'runc', 'tar'),
  ...missingForImage(),
];

const configuration = (cniDir) => `
version = 2
# It would create /opt/containerd on the machine.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${image}"
restrict_oom_score_adj = true
# A profile would be loaded into the machine's kernel.
disable_apparmor = true
# Not every kernel can put an overlay's layers on a tmpfs.
containerd.snapshotter = "native"
cni.conf_dir = "${cniDir}"
`;

/** Starts containerd on its usual socket in a test host, with `image` loaded. Pods need `hostNetwork`. */
export async function startContainerd(host) {
  const [config, cniDir] = [join(host.dir, 'containerd.toml'), join(host.dir, 'cni')];
  mkdirSync(cniDir);
  // A node is not Ready without a network's file, though no plugin is ever run.
  const network = { cniVersion: '0.3.1', name: 'loopback', plugins: [{ type: 'loopback' }] };
  writeFileSync(join(cniDir, 'loopback.conflist'), JSON.stringify(network));
  writeFileSync(config, configuration(cniDir));
  host.daemon('containerd', 'containerd', ['--config', config]);

  const archive = await buildImage(join(host.dir, 'image'));
  await eventually(() => host.run('test', ['-S', '/run/containerd/containerd.sock']));
  await host.run('ctr', ['--namespace=k8s.io', 'images', 'import', '--snapshotter=native', archive]);
}

import { dirname, join } from 'node:path';
import { versions } from '../installation.ts';
import { programsOf } from '../programs.ts';
import { builtNodeProgram } from '../upstream.ts';

/** Whether the version is one of conda-forge's, which come with a node's programs. The others are built with Go. */
export const isPackaged = (version) => Object.values(versions).includes(version);

/** The path of kubelet, kubeadm or kube-proxy. */
export async function nodeProgram(version, name) {
  if (!isPackaged(version)) return builtNodeProgram(version, name).program;
  return join(dirname((await programsOf('kubernetes', version))['kube-apiserver']), name);
}

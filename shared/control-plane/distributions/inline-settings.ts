// Turns the configs in a cluster file into the text that the programs read.
import { stringify } from 'yaml';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { minorsBetween } from '../../contract/version.ts';

function textOf(apiVersion: string, kind: string, config: object | undefined): string | undefined {
  // Kubernetes reads YAML 1.1. Replicas compare their texts, so the order of the keys must not matter.
  const style = { version: '1.1', sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false } as const;
  return config && stringify({ apiVersion, kind, ...config }, style);
}

export function inlineSettings({
  version,
  audit,
  authentication,
  scheduler,
}: ClusterSpec): Record<string, string | undefined> {
  const stage = minorsBetween('v1.34.0', version) >= 0 ? 'v1' : 'v1beta1';
  return {
    audit: textOf('audit.k8s.io/v1', 'Policy', audit?.policy),
    authentication: textOf(
      `apiserver.config.k8s.io/${stage}`,
      'AuthenticationConfiguration',
      authentication?.config,
    ),
    scheduler: textOf('kubescheduler.config.k8s.io/v1', 'KubeSchedulerConfiguration', scheduler?.config),
  };
}

import { stringify } from 'yaml';

/** YAML that means the same in versions 1.1 and 1.2. Go programs read 1.1, where a plain `no` or `on` is a boolean. */
export function portableYaml(data: unknown): string {
  return stringify(data, { compat: 'yaml-1.1', lineWidth: 0 });
}

import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { portableYaml } from '../../shared/kube/yaml.ts';

test.each(['no', 'y', 'on', 'null', '007', '1e3', '0o17', '0b1', '0x1f', '2030-01-31'])(
  'the name %s is text in YAML 1.1 and 1.2',
  (name) => {
    for (const version of ['1.1', '1.2'])
      expect(parse(portableYaml({ name }), { version })).toEqual({ name });
  },
);

import { messageOf } from '../../system/errors.ts';
import { type HostConfig, hostConfig, readHostConfig } from '../config.ts';
import type { Layout } from '../layout.ts';

/** A mistake in the config must not keep anyone from stopping, or the relay from starting. */
export function configOrDefaults(layout: Layout, warn: (line: string) => void): HostConfig {
  try {
    return readHostConfig(layout);
  } catch (error) {
    warn(`using the default bounds: ${messageOf(error)}`);
    return hostConfig.parse({});
  }
}

import { type HostConfig, hostConfig, readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { messageOf } from '../../shared/system/errors.ts';
import { progress } from '../output.ts';

/** A mistake in the config must not keep anyone from stopping, or the relay from starting. */
export function configOrDefaults(layout: Layout): HostConfig {
  try {
    return readHostConfig(layout);
  } catch (error) {
    progress(`using the default bounds: ${messageOf(error)}`);
    return hostConfig.parse({});
  }
}

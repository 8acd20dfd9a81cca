import { type ToolSettings, toolSettings } from '../tools/index.ts';
import type { HostConfig } from './config.ts';

/** Where this host finds programs: the directories in its config, then what the environment says. */
export function hostTools({ programDirs }: HostConfig): ToolSettings {
  const settings = toolSettings();
  return { ...settings, ownDirs: [...programDirs, ...settings.ownDirs] };
}

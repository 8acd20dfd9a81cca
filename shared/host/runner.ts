import { processRunner } from '../system/runner/process.ts';
import type { Runner } from '../system/runner/runner.ts';
import { systemdRunner } from '../system/runner/systemd.ts';
import type { HostConfig } from './config.ts';
import { findInstall } from './install-record.ts';
import type { Layout } from './layout.ts';

/** What starts this host's members and its relay. Either runner can stop what the other has started. */
export function hostRunner(layout: Layout, config: HostConfig): Runner {
  const name = config.runner ?? findInstall(layout)?.runner;
  return name === 'systemd' ? systemdRunner(layout.root) : processRunner;
}

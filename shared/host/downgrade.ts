// An installed host can go back to its previous release: by itself when an upgrade fails its check, or with
// `baton host rollback`. As long as that release reads only format 1, this one leaves it nothing that it cannot read.

import * as z from 'zod';
import { BatonError } from '../system/errors.ts';
import { listIfPresent, readIfPresent } from '../system/files.ts';
import { findInstall, readRelease } from './install-record.ts';
import type { Layout } from './layout.ts';
import { findProcess, marks } from './processes.ts';

/** A release's package.json says which format of records, backups and operations it reads. */
const manifest = z.object({ storedFormat: z.int().default(1) });

export function readsOnlyFormat1(releaseDir: string): boolean {
  const text = readIfPresent(`${releaseDir}/package.json`);
  return text !== undefined && manifest.parse(JSON.parse(text)).storedFormat === 1;
}

/** Whether records and backups must be written in format 1. The current release counts too, as after a rollback. */
export function keepsFormat1(layout: Layout): boolean {
  return listIfPresent(layout.path('installs')).some((account) =>
    ['current', 'previous'].some((link) => readsOnlyFormat1(layout.install(account, link))),
  );
}

/** Whether such a release may take over at any moment, because an upgrade from it or a rollback to it has not ended. */
export function isBetweenFormats(layout: Layout): boolean {
  const install = keepsFormat1(layout) && findInstall(layout);
  if (!install) return false;
  const { steps, installedVersion } = install;
  // A command that was interrupted before its preflight had passed has changed nothing.
  const hasBegun = steps.preflight === 'Done' || findProcess(layout, marks.upgrading) !== undefined;
  const isUnderWay =
    hasBegun && (steps.selfCheck ?? 'Done') !== 'Done' && !Object.values(steps).includes('Failed');
  return isUnderWay || readRelease(layout).current !== installedVersion;
}

/** For a command that brings a spec, which may have a field that the earlier release would refuse. */
export function refuseBetweenFormats(layout: Layout): void {
  if (isBetweenFormats(layout))
    throw new BatonError(
      'Busy',
      'Baton is being upgraded on the host: if `baton host status` there shows that this was interrupted, run that command again',
    );
}

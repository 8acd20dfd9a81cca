import * as z from 'zod';
import { BatonError } from '../system/errors.ts';

/** The distributions whose makers publish a list of versions. */
export const listedDistribution = z.enum(['kubernetes', 'k3s']);
export type ListedDistribution = z.infer<typeof listedDistribution>;

/** The versions that a host can get. */
export const versionList = z.object({
  host: z.string().describe('The host whose list this is.'),
  distribution: listedDistribution.describe('The distribution whose versions these are.'),
  source: z
    .enum(['releases', 'mirror', 'packages'])
    .describe(
      "Where the list comes from: the makers' releases, the host's mirror of them, or the source `packages`.",
    ),
  fetchedAt: z
    .string()
    .optional()
    .describe('When the list was fetched. It is absent if the host has never had one.'),
  old: z
    .boolean()
    .describe('True if the last try to fetch the list has failed, so that it may lack newer patches.'),
  problem: z.string().optional().describe('Why the last try to fetch the list, or a part of it, has failed.'),
  minors: z
    .array(
      z.object({
        minor: z.string().describe('The minor, such as `1.36`.'),
        newest: z
          .string()
          .describe("The list's newest patch. If the list lacks the minor, it is the newest patch at hand."),
        atHand: z.array(z.string()).describe('The patches that the host has already, newest first.'),
        supported: z
          .boolean()
          .optional()
          .describe(
            'Whether upstream still makes patches. It is absent for a minor that is newer than this Baton.',
          ),
        supportedUntil: z
          .string()
          .optional()
          .describe("The last day of upstream's support, if this Baton knows it."),
      }),
    )
    .describe('Each minor that can be had, newest first. Prereleases are left out.'),
});
export type VersionList = z.infer<typeof versionList>;

export function newestIn({ minors }: VersionList, minor: string): string | undefined {
  return minors.find((each) => each.minor === minor)?.newest;
}

/** What is wrong with a list, in words, if anything is. */
export function warningOf({ host, fetchedAt, old, problem }: VersionList): string | undefined {
  if (!problem) return undefined;
  if (!fetchedAt)
    return `host ${host} has no list of versions, and knows only the programs that it has: ${problem}`;
  return `the list of versions on host ${host} is ${old ? `old, from ${fetchedAt}` : 'incomplete'}: ${problem}`;
}

export function requireNewest(list: VersionList, minor: string): string {
  const newest = newestIn(list, minor);
  if (newest) return newest;
  const why = warningOf(list) ?? '`baton versions` lists what can be had';
  throw new BatonError(
    'ProgramUnavailable',
    `host ${list.host} knows no release of ${list.distribution} ${minor}: name a whole version, or another minor (${why})`,
  );
}

/** For a minor that is to be looked up. */
export function requireListed(distribution: string, minor: string): ListedDistribution {
  const listed = listedDistribution.safeParse(distribution).data;
  if (listed) return listed;
  throw new BatonError(
    'BadRequest',
    `Baton lists the versions of Kubernetes and k3s alone, so name a whole version in place of ${minor}`,
  );
}

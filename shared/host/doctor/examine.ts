import { messageOf } from '../../system/errors.ts';
import { readHostConfig } from '../config.ts';
import { type Layout, localLayout } from '../layout.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { hostTools } from '../tools.ts';
import { clusters } from './clusters.ts';
import { type Finding, ok, problem, type Verdict } from './finding.ts';
import { disk, memory, namespaces, permissions, ports, programs } from './host.ts';
import { natsFindings } from './nats.ts';

function config(layout: Layout): Verdict {
  const { source, cacheDir } = hostTools(readHostConfig(layout));
  return ok(`programs come from ${source}, into ${cacheDir}`);
}

const hostChecks: Record<string, (layout: Layout) => Verdict | Promise<Verdict>> = {
  config,
  programs,
  ports,
  clusters,
  permissions,
  disk,
  memory,
  namespaces,
};

/** Runs every check, and changes nothing. */
export async function examineHost(): Promise<Finding[]> {
  // The caller's own login is tried first, since the install's account may be unable to read it.
  const asCaller = process.env.BATON_NATS_LOGIN ? await natsFindings(localLayout()) : undefined;
  // What keeps the install from being read shows among the findings.
  const layout = await ownLayout().catch(localLayout);
  const findings: Finding[] = [];
  for (const [check, look] of Object.entries(hostChecks)) {
    try {
      findings.push({ check, ...(await look(layout)) });
    } catch (error) {
      findings.push({ check, ...problem(messageOf(error), 'correct that, and run this again') });
    }
  }
  return [...findings, ...(asCaller ?? (await natsFindings(layout)))];
}

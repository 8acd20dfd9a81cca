import type { Leg, Report } from '../contract/report.ts';
import { describeRotation } from './standing.ts';

function wayOf({ rotation, fromVersion, toVersion, action }: Leg): string {
  if (rotation) return `the stage "${rotation.stage}"`;
  return fromVersion ? `${fromVersion} -> ${toVersion}` : `a ${action ?? 'roll'}`;
}

/** What a report says, as labels and values for people. The terminal and the dashboard both show these. */
export function factsOf(report: Report): [label: string, value: string][] {
  const { from, to, leases = [], nodeReadyTransitions, warnings = [], relet = [] } = report;
  const hasSucceeded = report.outcome === 'succeeded';
  const seconds = (value: number | undefined): string | undefined =>
    value === undefined ? undefined : `${value.toFixed(2)}s`;
  const rows: [string, string | number | undefined | false][] = [
    ['error', report.error && `${report.error} (${report.errorCode})`],
    ['login', report.login],
    ...(report.decisions ?? []).map(({ verb, at, login = 'an unknown login' }): [string, string] => [
      verb,
      `by ${login}, at ${at}`,
    ]),
    ['generation', report.generation],
    ['without a roll', report.withoutRoll && 'the cluster needed no new slot to match its file'],
    ['hosts', report.hosts?.join(', ')],
    [
      'former hosts',
      report.formerHosts &&
        `${report.formerHosts.join(', ')}, where a front forwards until \`baton finalize ${report.cluster}\``,
    ],
    [
      'rebuilt',
      report.rebuilt &&
        `from revision ${report.rebuilt.revision}, without ${report.rebuilt.dropped.join(', ')}`,
    ],
    ['asked for', report.asked?.version !== report.toVersion && report.asked?.version],
    ['slots', from && to && `${from} -> ${to}`],
    ['versions', report.fromVersion && report.toVersion && `${report.fromVersion} -> ${report.toVersion}`],
    ['version', !(report.fromVersion && report.toVersion) && (report.toVersion ?? report.fromVersion)],
    ...(report.legs?.some(({ bridged }) => bridged) ? [] : (report.legs ?? [])).map(
      (leg): [string, string] => [
        'by way of',
        `${wayOf(leg)}${leg.host ? ` on host ${leg.host}` : ''}: ${leg.outcome}${leg.backup ? `, after the backup ${leg.backup}` : ''}`,
      ],
    ),
    [
      'emulates',
      hasSucceeded && report.emulates && `${report.emulates}, until \`baton finalize ${report.cluster}\``,
    ],
    ['store', report.toStore && `${report.fromStore} -> ${report.toStore}`],
    ['store held for', seconds(report.storeHeldSeconds)],
    [
      'advertised',
      hasSucceeded &&
        report.advertised &&
        `${report.advertised}, and the former front serves until \`baton finalize ${report.cluster}\``,
    ],
    ['restored', report.restored],
    ['rotation', hasSucceeded && report.rotation && describeRotation(report.cluster, report.rotation)],
    ['objects rewritten', report.reencrypted],
    ...(report.withdrawn?.revoked ?? []).map(({ id, user }): [string, string] => [
      'revoked',
      `${id} of ${user}`,
    ]),
    ...(report.forced ?? []).map(({ name, message }): [string, string] => ['forced', `${name}: ${message}`]),
    ['skipped', report.skipped && 'the maintenance windows and the wait for pods'],
    ['paused for', seconds(report.pausedForSeconds)],
    ['canary', report.canary && `${report.canary.share} for ${seconds(report.canary.seconds)}`],
    ...Object.entries(report.requests ?? {}).map(([slot, statuses]): [string, string] => [
      `answers of slot ${slot}`,
      Object.entries(statuses)
        .map(([status, count]) => `${status}: ${count}`)
        .join(', '),
    ]),
    [
      'watches',
      report.watchesMoved !== undefined && `${report.watchesMoved} moved, ${report.watchesEnded} ended`,
    ],
    ['streams cut', report.streamsCut],
    ['answers broken off', report.answersBroken || undefined],
    ['soaked for', seconds(report.soak?.seconds)],
    ['listener', report.newListener && `${report.oldListener} -> ${report.newListener}`],
    ['ticket', report.ticket],
    [report.action === 'restore' ? 'state from before' : 'backup', report.backup],
    ['followed by', report.followedBy],
    [
      'waited for pods',
      Boolean(report.idleSeconds) &&
        `${seconds(report.idleSeconds)}${report.idleDeferred ? ', and went on at the bound' : ''}`,
    ],
    ...relet.map((port): [string, string] => ['port replaced', port]),
    ['new slot ready in', seconds(report.startToReadySeconds)],
    ['clients held for', seconds(report.pauseSeconds)],
    [
      'old server stopped in',
      report.oldStopSeconds !== undefined &&
        `${seconds(report.oldStopSeconds)}${report.oldKilled ? ' (killed)' : ''}`,
    ],
    [
      'connections closed',
      report.connectionsClosed &&
        `${report.connectionsClosed}, and with them each watch or stream that they carried`,
    ],
    ['closed by the front', report.drained || undefined],
    ...leases.map((lease): [string, string] => [
      `lease ${lease.lease}`,
      lease.to ? `moved in ${seconds(lease.seconds)}` : 'did not move',
    ]),
    ['node readiness changes', nodeReadyTransitions?.length],
    [
      'endpoint',
      report.endpoints &&
        `${report.endpoints.join(', ')} (seen wrong ${report.endpointsNotAdvertisedPolls} times)`,
    ],
    ['not watched for', Boolean(report.blindSeconds) && seconds(report.blindSeconds)],
    ...warnings.map((warning): [string, string] => ['warning', warning]),
  ];
  return rows.flatMap(([label, value]) =>
    value === undefined || value === false ? [] : [[label, String(value)]],
  );
}

export const streams = {
  requests: 'BATON_REQUESTS',
  events: 'BATON_EVENTS',
  reports: 'BATON_REPORTS',
} as const;

export const subjects = {
  request: (cluster: string): string => `baton.rolls.request.${cluster}`,
  event: (cluster: string, id: string): string => `baton.rolls.event.${cluster}.${id}`,
  report: (cluster: string, id: string): string => `baton.rolls.report.${cluster}.${id}`,
  /** Operators' commands, answered by any one scheduler. */
  api: 'baton.api',
  /** Commands for one service on one host; the verb follows. */
  host: (host: string, service: string): string => `baton.host.${host}.${service}`,
  /** Every running service answers with its name, host and pid. */
  ping: 'baton.services.ping',
} as const;

export const serviceNames = [
  'roll-scheduler',
  'slot-placer',
  'front-agent',
  'tenant-watcher',
  'host-authority',
] as const;

export type ServiceName = (typeof serviceNames)[number];

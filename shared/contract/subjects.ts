export const streams = {
  requests: 'BATON_REQUESTS',
  events: 'BATON_EVENTS',
  reports: 'BATON_REPORTS',
  fleetReports: 'BATON_FLEET_REPORTS',
} as const;

export const subjects = {
  request: (cluster: string): string => `baton.rolls.request.${cluster}`,
  event: (cluster: string, id: string): string => `baton.rolls.event.${cluster}.${id}`,
  report: (cluster: string, id: string): string => `baton.rolls.report.${cluster}.${id}`,
  fleetReport: (id: string): string => `baton.fleets.report.${id}`,
  /** Operators' commands, answered by any one scheduler. The verb follows, and then the cluster if it has one. */
  api: 'baton.api',
  /** The name under which the scheduler hears, and JetStream stores, a request or a call of that login. */
  from: (login: string, subject: string): string => subject.replace(/^baton/, () => `baton.from.${login}`),
  /** Commands for one service on one host; the verb follows. */
  host: (host: string, service: string): string => `baton.host.${host}.${service}`,
  /** Where a host answers. Each has its own, so that none can answer for another. */
  reply: (host: string): string => `baton.reply.${host}`,
  /** At this, every running service publishes its name and pid under its host's `pong`. */
  ping: 'baton.services.ping',
  pong: (host: string): string => `baton.services.pong.${host}`,
} as const;

export const serviceNames = [
  'roll-scheduler',
  'slot-placer',
  'front-agent',
  'tenant-watcher',
  'host-authority',
] as const;

export type ServiceName = (typeof serviceNames)[number];

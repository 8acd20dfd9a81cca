// What the package exports: the contract and a client, for programs that speak to Baton over NATS.
export type { BusAddress } from './bus/options.ts';
export type { ReadOptions } from './bus/streams.ts';
export { Client, type Fields, type RollOptions } from './client/client.ts';

export { apiVerbs as calls, type CallInput, type CallName, type CallOutput } from './contract/api.ts';
export { type BackupInfo, backupInfo } from './contract/backup.ts';
export {
  type Forecast,
  forecast,
  type Rehearsal,
  type RestoreRehearsal,
  rehearsal,
  restoreRehearsal,
} from './contract/check.ts';
export type { ClusterSpec } from './contract/cluster.ts';
export { clusterSpec } from './contract/cluster-file.ts';
export { type RollEvent, rollEvent } from './contract/event.ts';
export { type FleetRequest, type FleetSummary, fleetRequest, fleetSummary } from './contract/fleet.ts';
export {
  type IssuedCredential,
  issuedCredential,
  type ListedCredential,
  listedCredential,
} from './contract/keys.ts';
export { type Report, report } from './contract/report.ts';
export { type RollRequest, rollRequest } from './contract/request.ts';
export { type ClusterStatus, clusterStatus } from './contract/status.ts';
export { streams, subjects } from './contract/subjects.ts';
export { BatonError, type ErrorCode, errorCodes } from './system/errors.ts';

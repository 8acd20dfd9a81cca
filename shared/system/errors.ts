/** Every code that a report or a command can give. docs/reference/errors.md says what each means. */
export const errorCodes = [
  'BackupFailed',
  'BadBackup',
  'BadAccount',
  'BadConfig',
  'BadRequest',
  'BadSpec',
  'Busy',
  'CaMismatch',
  'Cancelled',
  'CannotAdopt',
  'CheckFailed',
  'ClusterDeleted',
  'DamagedState',
  'DatabaseFull',
  'Downgrade',
  'EndpointMismatch',
  'Expired',
  'Fenced',
  'FrontUnavailable',
  'GateFailed',
  'IdTaken',
  'Internal',
  'JetStreamFailed',
  'MemberExited',
  'Moved',
  'NewerData',
  'NoQuorum',
  'NoReader',
  'NoRoom',
  'NoStateDir',
  'NoWayBack',
  'NotAllowed',
  'NotAnswering',
  'NotInstalled',
  'NotRunning',
  'PortTaken',
  'ProgramUnavailable',
  'ProtocolMismatch',
  'RestoreFailed',
  'RollEnded',
  'SelfCheckFailed',
  'CanaryFailed',
  'SoakFailed',
  'StoreChangeFailed',
  'Superseded',
  'Timeout',
  'UnexpectedVersion',
  'UnknownBackup',
  'UnknownCluster',
  'UnknownCredential',
  'UnknownFleet',
  'UnknownHost',
  'UnknownLink',
  'UnknownRoll',
  'Unreachable',
  'VersionMismatch',
  'VersionSkew',
  'WindowClosed',
  'WrongPhase',
  'WrongStore',
] as const;

export type ErrorCode = (typeof errorCodes)[number];

/** An error as it is stored and sent. */
export interface Failure {
  code: ErrorCode;
  message: string;
}

/** An error with a stable code, and a message written for an operator. */
export class BatonError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = 'BatonError';
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether `error` has one of the codes, Baton's own or the operating system's. */
export function hasCode(error: unknown, ...codes: (ErrorCode | `E${Uppercase<string>}`)[]): boolean {
  return error instanceof Error && 'code' in error && codes.some((code) => code === error.code);
}

export function failureOf(error: unknown): Failure {
  if (error instanceof BatonError) return { code: error.code, message: error.message };
  const timedOut = error instanceof Error && error.name === 'TimeoutError';
  return { code: timedOut ? 'Timeout' : 'Internal', message: messageOf(error) };
}

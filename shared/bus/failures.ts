import { NatsError } from 'nats';
import { BatonError, messageOf } from '../system/errors.ts';
import { loopback } from '../system/ports.ts';
import { redact } from '../system/redact.ts';
import { type BusAddress, loginSettings } from './options.ts';

/** What to do if NATS or the scheduler is silent. `baton up` here starts neither if NATS is on another machine. */
export function adviceFor({ url }: BusAddress, silent: string): string {
  if (url.includes(`//${loopback}:`)) return 'run `baton up`';
  return silent === 'NATS'
    ? 'check that it runs, and that this machine can reach it'
    : "run `baton up` on a scheduler's machine";
}

/** A wrong setting is `BadConfig`, which is final. A server that is away is `NotRunning`, which a service waits out. */
export function connectionError(address: BusAddress, error: unknown): BatonError {
  const where = `NATS at ${address.url}`;
  if (error instanceof NatsError && error.isAuthError())
    return new BatonError('BadConfig', `${where} refused the login: check ${loginSettings(address)}`);
  const cause = (error instanceof NatsError && error.chainedError) || error;
  const code = String((cause as { code?: unknown }).code);
  if (code === 'SERVER_OPT_NA')
    return new BatonError('BadConfig', `${where} offers no TLS: check NATS_URL and NATS_CA`);
  if (/CERT|SSL|TLS|UNABLE_TO/.test(code)) {
    return new BatonError(
      'BadConfig',
      `TLS with ${where} failed (${code}): check NATS_CA, NATS_CERT and NATS_KEY`,
    );
  }
  return new BatonError(
    'NotRunning',
    `${where} does not answer (${redact(messageOf(error))}): ${adviceFor(address, 'NATS')}`,
  );
}

export function explainDenial(error: unknown): unknown {
  if (!(error instanceof NatsError && error.isPermissionError())) return error;
  const { operation = 'use', subject = 'that subject' } = error.permissionContext ?? {};
  return new BatonError(
    'NotAllowed',
    `this NATS login may not ${operation === 'subscription' ? 'subscribe' : operation} to ${subject}`,
  );
}

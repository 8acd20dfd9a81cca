import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { BatonError } from '../../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../../system/files.ts';
import type { Slot } from '../../members/slot.ts';

export const tokenFile = 'k3s.token';
/** This token lets an agent join, and nothing else. In a cluster without this file, agents may use the servers' token. */
export const agentTokenFile = 'k3s-agent.token';

/** k3s would wait four minutes for a missing file, and take an empty one for "no token". */
export function readToken(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  const token = stats?.isFile() && stats.size < 4096 ? readFileSync(path, 'utf8').trim() : '';
  if (!/^\S+$/.test(token))
    throw new BatonError('BadSpec', `${path} must hold the cluster's k3s token, on one line`);
  return token;
}

/** A token is a password, or `K10<hash of the CA>::<user>:<password>`. */
export function passwordIn(token: string): string {
  return token.replace(/^K10\w*::[^:]*:/, '');
}

/** The file with the password that agents give. */
export function agentTokenPath(slot: Slot): string {
  return slot.pki(existsSync(slot.pki(agentTokenFile)) ? agentTokenFile : tokenFile);
}

const randomToken = (): string => randomBytes(32).toString('hex');

/** Only a new token gets an agent token beside it. Agents may already know an older or a given one as their password. */
export async function initialiseTokens(slot: Slot): Promise<void> {
  if (existsSync(slot.pki(tokenFile))) return;
  const { k3s, store } = slot.spec;
  if (k3s?.tokenFile) return replaceFile(slot.pki(tokenFile), readToken(k3s.tokenFile));
  // A user's own store outlives a purge and a failed first start, and opens to no other token.
  const kept =
    store.dsnFile || store.external ? slot.host.layout.path('k3s-tokens', slot.record.name) : undefined;
  const earlier = kept && readIfPresent(kept);
  const [token, agentToken] = earlier
    ? [earlier, readIfPresent(`${kept}.agent`)]
    : [randomToken(), randomToken()];
  // The servers' token is written last, since it marks the pair as complete.
  const write = (path: string, agentPath: string): void => {
    if (agentToken) replaceFile(agentPath, agentToken);
    replaceFile(path, token);
  };
  if (kept) write(kept, `${kept}.agent`);
  write(slot.pki(tokenFile), slot.pki(agentTokenFile));
}

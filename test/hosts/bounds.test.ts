import { expect, onTestFinished, test, vi } from 'vitest';
import { namingBounds } from '../../shared/host/bounds.ts';
import { BatonError } from '../../shared/system/errors.ts';

const limits = { timeoutMs: 60_000, bound: 'gate', patienceMs: 30_000, patienceBound: 'hostSilence' };

test.each([
  ['Timeout', 'prove passed its deadline', 60_000, ' (limited by bounds.gate)'],
  ['GateFailed', 'the issuer answers 503', 60_000, ' (limited by bounds.gate)'],
  ['GateFailed', 'the issuer answers 503', 10_000, ''],
  ['GateFailed', 'it is late (limited by bounds.watchLag)', 60_000, ''],
  ['Unreachable', 'slot-placer on host a does not answer', 30_000, ' (limited by bounds.hostSilence)'],
  ['Unreachable', 'the relay does not answer', 30_000, ''],
])('%s "%s" after %i ms gains "%s"', async (code, message, afterMs, added) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const sending = namingBounds('slot-placer', limits, async () => {
    vi.advanceTimersByTime(afterMs);
    throw new BatonError(code, message);
  });
  await expect(sending).rejects.toMatchObject({ code, message: message + added });
});

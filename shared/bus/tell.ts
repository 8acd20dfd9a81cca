import type { Bus } from './connection.ts';

/**
 * Sends a message to a subject's live subscribers, and keeps it out of the stream that has the subject.
 * JetStream is told to expect a sequence number that no stream reaches, so it refuses the message.
 */
export async function tellSubscribers(bus: Bus, subject: string, data: unknown): Promise<void> {
  const expect = { lastSubjectSequence: Number.MAX_SAFE_INTEGER };
  await bus
    .jetStream()
    .publish(subject, JSON.stringify(data), { expect })
    .catch(() => {});
}

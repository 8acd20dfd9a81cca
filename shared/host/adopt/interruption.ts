import { connect } from 'node:tls';
import { sleep } from '../../system/time.ts';

const probeMs = 10;

function shakesHands(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    // Nothing is sent, so it does not matter who answers.
    const socket = connect({ host, port, rejectUnauthorized: false, timeout: 2000 });
    const finish = (answered: boolean) => (): void => {
      socket.destroy();
      resolve(answered);
    };
    socket.once('secureConnect', finish(true)).on('error', finish(false)).once('timeout', finish(false));
  });
}

/** Connects again and again. The returned function stops that, and gives the longest time without a server, in seconds. */
export function timeInterruption(host: string, port: number): () => Promise<number> {
  let stopped = false;
  let longestMs = 0;
  const probing = (async (): Promise<void> => {
    for (let answeredAt = performance.now(), down = false; !stopped; await sleep(probeMs)) {
      const answered = await shakesHands(host, port);
      if (down || !answered) longestMs = Math.max(longestMs, performance.now() - answeredAt);
      down = !answered;
      if (answered) answeredAt = performance.now();
    }
  })();
  return async () => {
    stopped = true;
    await probing;
    return Math.round(longestMs) / 1000;
  };
}

// Runs the seeds that it is sent, and answers with their results.
import { parentPort } from 'node:worker_threads';
import { simulate } from './simulate.ts';
import { uncaught } from './world/kernel.ts';

process.on('unhandledRejection', uncaught);

parentPort.on('message', async ({ seeds, hosts, traced }) => {
  Error.stackTraceLimit = traced ? 10 : 0;
  const results = [];
  for (const seed of seeds) {
    const trace = traced ? [] : undefined;
    results.push({ ...(await simulate(seed, hosts, trace && ((line) => trace.push(line)))), trace });
  }
  parentPort.postMessage(results);
});

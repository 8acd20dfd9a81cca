// The `resources` of a cluster file: the limits on its members' CPU and memory.
import * as z from 'zod';
import { quote, text } from './fields.ts';
import { bytesIn } from './size.ts';

/** For Kubernetes's spellings, such as `2`, `0.5` and `500m`. Anything else gives NaN. */
export function milliCpusIn(cpu: string | number): number {
  const [, milli, whole] = /^(?:([1-9]\d{0,6})m|(\d{1,4}(?:\.\d{1,3})?))$/.exec(String(cpu)) ?? [];
  return milli ? Number(milli) : Math.round(Number(whole) * 1000);
}

const notCpu = ({ input }: { input?: unknown }): string =>
  `expected a number of cores such as 2, 0.5 or 500m, of at least 100m, got ${quote(input)}`;

const cpu = z
  .union([z.string(), z.number()], { error: notCpu })
  .refine((value) => milliCpusIn(value) >= 100, { error: notCpu })
  .overwrite(String);

/** Below `least`, the member cannot even start. */
const limitsFrom = (least: string) =>
  z
    .strictObject({
      cpu: cpu.optional().describe('The most CPU that it may use, such as `2` or `500m`. At least `100m`.'),
      memory: text(
        `a size such as 512Mi or 2Gi, of at least ${least}`,
        (size) => bytesIn(size) >= bytesIn(least),
      )
        .optional()
        .describe(`The memory above which the kernel kills it, such as \`2Gi\`. At least \`${least}\`.`),
    })
    .optional();

export const resources = z.strictObject({
  server: limitsFrom('256Mi').describe("The limits of each slot's apiserver, k3s or custom server."),
  controllerManager: limitsFrom('64Mi').describe("The limits of each slot's kube-controller-manager."),
  scheduler: limitsFrom('64Mi').describe("The limits of each slot's kube-scheduler."),
  kine: limitsFrom('64Mi').describe("The limits of each slot's kine."),
  store: limitsFrom('128Mi').describe(
    "The limits of Baton's own etcd or Postgres, which both slots share. They change without a restart.",
  ),
});
export type Resources = z.infer<typeof resources>;

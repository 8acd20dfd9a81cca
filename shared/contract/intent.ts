// What an operation is for. Its report, the status and the event of its queueing repeat this for people.
import * as z from 'zod';
import { keyKind } from './keys.ts';
import { login } from './login.ts';

/** The values have been checked as part of a request. A stricter rule must not make a stored report unreadable. */
export const aim = z
  .object({
    version: z.string().describe('The version that the request or the cluster file named.'),
    reversible: z.boolean().describe("The request's `reversible`."),
    acrossMinors: z.boolean().describe("The request's `acrossMinors`."),
    via: z.array(z.string()).describe("The request's `via`."),
    k3s: z.string().describe("The request's `k3s`."),
    kine: z.string().describe("The request's `kine`."),
    dumbpipe: z.string().describe("The request's `dumbpipe`."),
    service: z.string().describe("The request's `service`."),
    force: z.boolean().describe("The request's `force`."),
    canary: z.string().describe("The request's `canary`."),
    of: keyKind.describe('For a rotation: which keys.'),
    finish: z.boolean().describe('For a rotation: whether it was to drop the old key.'),
  })
  .partial();
export type Aim = z.infer<typeof aim>;

export const intent = z.object({
  action: z.string().optional().describe('What the operation is, as in its report.'),
  asked: aim.describe('What it is to roll to.'),
  login: login.optional(),
  requestedBy: z.string().optional().describe('A note of who asked, copied from the request.'),
  reason: z.string().optional().describe('Why it was asked for, copied from the request.'),
});
export type Intent = z.infer<typeof intent>;

// The `store` of a cluster file.

import * as z from 'zod';
import { absolutePath, port, quote, text, version } from './fields.ts';

export const postgresVersion = /^[1-9]\d(\.(0|[1-9]\d?))?$/;
const storeVersion = text(
  'a version of etcd such as v3.6.18, or of Postgres such as 18 or 18.1',
  (value) => postgresVersion.test(value) || /^\d\.\d+$/.test(value) || version.safeParse(value).success,
).overwrite((value) => version.safeParse(value).data ?? value);

const endpoint = z.string().regex(/^https?:\/\/\d{1,3}(\.\d{1,3}){3}:[1-9]\d{0,4}$/, {
  error: ({ input }) => `expected https://ADDRESS:PORT, got ${quote(input)}`,
});

export const store = z.strictObject({
  kind: z
    .enum(['kine', 'etcd'])
    .describe('`kine` keeps the data in Postgres, and `etcd` keeps it in etcd. A change moves the data.'),
  version: storeVersion
    .optional()
    .describe(
      "The version of Baton's own etcd, such as `v3.6.18`, or of its own Postgres, such as `18` or `18.1`. It can only go up, and etcd only one minor at a time. Without it, a cluster keeps the version that it has.",
    ),
  kineVersion: version
    .optional()
    .describe('For kine: the version of kine. Without it, a cluster keeps the kine that it has.'),
  dsnFile: absolutePath
    .optional()
    .describe(
      'For kine: a file on the host that holds the URL of your own Postgres. Without it, Baton runs a Postgres. The file may be anywhere outside `clusters/`, and its content appears in no message. A path that names another database moves the data there.',
    ),
  maxConnections: z.int().min(2).max(1000).optional().meta({
    description:
      'For kine: how many connections each slot may open to Postgres. A roll needs room for two slots.',
    default: 20,
  }),
  peerPort: port
    .optional()
    .describe(
      "For Baton's own etcd on several hosts: the port on which its members reach each other. A replica keeps the port that it joined with. Without it, each host chooses a free port.",
    ),
  external: z
    .strictObject({
      endpoint: endpoint
        .optional()
        .describe(
          'The URL of your etcd, as `https://ADDRESS:PORT`. Its certificate must be valid for that IPv4 address. Use either this or `endpoints`.',
        ),
      endpoints: z
        .array(endpoint)
        .min(1)
        .max(9)
        .optional()
        .describe(
          "The URLs of your etcd's members. More than one needs `front: terminate`. A roll can change the list, if one of them stays.",
        ),
      caFile: absolutePath.optional().describe("A file on the host with the CA of etcd's certificate."),
      certFile: absolutePath.optional().describe('A file on the host with the client certificate for etcd.'),
      keyFile: absolutePath
        .optional()
        .describe('A file on the host with the key of that client certificate.'),
    })
    .optional()
    .describe('For etcd: an etcd that you run yourself. Without it, Baton runs an etcd.'),
});
type StoreSpec = z.infer<typeof store>;

/** The URLs of the user's etcd. Any other store has none. */
export function endpointsOf({ external }: StoreSpec): string[] {
  return external?.endpoints ?? (external?.endpoint ? [external.endpoint] : []);
}

/** Whether both are an etcd of the user's, with an endpoint in common. */
export function shareAnEndpoint(one: StoreSpec, other: StoreSpec): boolean {
  return endpointsOf(one).some((url) => endpointsOf(other).includes(url));
}

export const oneEndpointOnly =
  'several endpoints need `front: terminate`, since a pass-through front leads its server to one address only: name one endpoint, or that of a balancer';

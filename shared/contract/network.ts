// A cluster's `network`: its ranges, and the add-ons that Baton keeps in it.
import * as z from 'zod';
import { port, text } from './fields.ts';
import { tryParseRange } from './ranges.ts';

export const networkDefaults = {
  podCidr: '10.244.0.0/16',
  serviceCidr: '10.96.0.0/12',
  dnsDomain: 'cluster.local',
  dns: true,
  kubeProxy: true,
  tunnel: false,
  tunnelPort: 8132,
  imageRepository: 'registry.k8s.io',
};

export const coreDnsVersion = 'v1.14.6';

type Prefixes = [shortest: number, longest: number];

function ranges(example: string, ...limits: [ipv4: Prefixes, ipv6: Prefixes]): z.ZodString {
  const [ipv4, ipv6] = limits.map(([shortest, longest]) => `/${shortest} to /${longest}`);
  const fits = (each: string, at: number): boolean => {
    const [range, [shortest = 1, longest = 0] = []] = [tryParseRange(each.trim()), limits[at]];
    return range?.family === [4, 6][at] && !!range && shortest <= range.prefix && range.prefix <= longest;
  };
  return text(
    `an IPv4 range of ${ipv4} such as ${example}, and perhaps a comma and an IPv6 range of ${ipv6}`,
    (value) => value.split(',').every(fits),
  ).overwrite((value) => value.replace(/\s/g, ''));
}

const imageName = (example: string): z.ZodString =>
  text(
    `a registry and perhaps a path, without a scheme or a tag, such as ${example}`,
    /^[a-z0-9][a-z0-9.-]{0,252}(:\d{1,5})?(\/[a-z0-9][a-z0-9._-]{0,99}){0,9}$/,
  );

const imagePaths = {
  dns: 'coredns/coredns',
  kubeProxy: 'kube-proxy',
  tunnel: 'kas-network-proxy/proxy-agent',
};
type Addon = keyof typeof imagePaths;

const ownImage = (addon: Addon): z.ZodOptional<z.ZodString> =>
  imageName(`registry.example.com/${imagePaths[addon]}`)
    .optional()
    .describe(`The name to use in place of \`imageRepository\` with \`/${imagePaths[addon]}\`.`);

const withDefault = <Schema extends z.ZodType>(
  field: keyof typeof networkDefaults,
  schema: Schema,
  description: string,
): z.ZodOptional<Schema> => schema.optional().meta({ description, default: networkDefaults[field] });

export const network = z.strictObject({
  podCidr: withDefault(
    'podCidr',
    ranges(networkDefaults.podCidr, [8, 24], [48, 64]),
    "The range of the pods' addresses. Each node gets a /24 of it, and a /64 of the IPv6 range. Fixed for life.",
  ),
  serviceCidr: withDefault(
    'serviceCidr',
    ranges(networkDefaults.serviceCidr, [12, 28], [108, 124]),
    "The range of the Services' addresses. DNS is at its tenth address. Fixed for life.",
  ),
  dnsDomain: withDefault(
    'dnsDomain',
    text(
      'a DNS name in lower case',
      /^(?=.{1,200}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    ),
    "The domain of the Services' names. Fixed for life.",
  ),
  dns: withDefault('dns', z.boolean(), 'Whether Baton keeps CoreDNS in the cluster.'),
  kubeProxy: withDefault('kubeProxy', z.boolean(), 'Whether Baton keeps kube-proxy on the nodes.'),
  tunnel: withDefault(
    'tunnel',
    z.boolean(),
    'Whether the server reaches kubelets and pods through konnectivity tunnels, which the nodes open.',
  ),
  tunnelPort: withDefault(
    'tunnelPort',
    port,
    'The port on each host to which the nodes open their tunnels. Each cluster on a host needs its own.',
  ),
  imageRepository: withDefault(
    'imageRepository',
    imageName('registry.example.com/k8s'),
    "The registry from which the nodes pull the add-ons' images. It must have them under the same paths as the default has.",
  ),
  images: z
    .strictObject({ dns: ownImage('dns'), kubeProxy: ownImage('kubeProxy'), tunnel: ownImage('tunnel') })
    .optional()
    .describe('The images that your registry has under other paths. Baton adds the tags.'),
});

export type Network = typeof networkDefaults & Pick<z.infer<typeof network>, 'images'>;

export function imageOf(
  { imageRepository = networkDefaults.imageRepository, images }: Partial<Network>,
  addon: Addon,
  version: string,
): string {
  return `${images?.[addon] ?? `${imageRepository}/${imagePaths[addon]}`}:${version.replace('+', '_')}`;
}

import * as z from 'zod';

/** An address and a port on which the relay listens. */
export const binding = z.object({ address: z.ipv4(), port: z.int().min(0).max(65_535) });
export type Binding = z.infer<typeof binding>;

export const anyAddress = '0.0.0.0';

export const nameOf = ({ address, port }: Binding): string => `${address}:${port}`;

/** Whether one of the bindings takes the connections that are made to `target`. */
export function covers(bindings: Binding[], target: Binding): boolean {
  return bindings.some(
    ({ address, port }) => port === target.port && [anyAddress, target.address].includes(address),
  );
}

/** How long the connections to an address that a front has given up may go on, to finish their requests. */
export const strayGraceMs = 30_000;

import { fleetRequest } from '../../shared/contract/fleet.ts';

export const requestOf = (fields) =>
  fleetRequest.parse({ id: 'f', selector: 'env=prod', to: ['v1.33.5'], ...fields });

export const candidate = (name, spec = {}, host = 'north') => ({
  host,
  spec: { name, distribution: 'kubernetes', version: 'v1.33.4', labels: { env: 'prod' }, ...spec },
});

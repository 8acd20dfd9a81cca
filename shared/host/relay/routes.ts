import * as z from 'zod';
import { readStored } from '../../system/stored.ts';
import { type RouteConfig, routeConfig } from './protocol.ts';

const state = z.object({ routes: z.array(routeConfig) });

/** The routes that the relay has stored, so that it can restore them when it starts. */
export function readRoutes(statePath: string): RouteConfig[] {
  return readStored(statePath, state.parse)?.routes ?? [];
}

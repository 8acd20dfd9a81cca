// The JSON Schemas and the AsyncAPI document, made from the zod schemas.

import * as z from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { hostStatus } from '../../shared/contract/api.ts';
import { clusterFile } from '../../shared/contract/cluster-file.ts';
import { hostConfig } from '../../shared/host/config.ts';
import * as contract from '../../shared/index.ts';
import { describeCalls } from './calls.ts';

type Json = Record<string, unknown>;

/** What Baton reads is described as it is written; what Baton writes may gain fields. */
function jsonSchema(title: string, schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  return { title, ...z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }) };
}

export const schemas = {
  cluster: jsonSchema('Baton cluster file', contract.clusterSpec),
  'host-config': jsonSchema("Baton host's config.yaml", hostConfig),
  request: jsonSchema('Baton roll request', contract.rollRequest),
  event: jsonSchema('Baton roll event', contract.rollEvent),
  report: jsonSchema('Baton roll report', contract.report),
  status: jsonSchema('Baton cluster status', contract.clusterStatus),
  'host-status': jsonSchema('Baton host status', hostStatus),
  'fleet-request': jsonSchema('Baton fleet roll request', contract.fleetRequest),
  'fleet-report': jsonSchema('Baton fleet roll summary', contract.fleetSummary),
};

const { subjects, streams } = contract;
const parameters: Json = {
  cluster: { description: "The cluster's name." },
  id: { description: 'The id that the request gave.' },
};

/** The action is Baton's own. */
const channels = [
  {
    name: 'request',
    action: 'receive',
    address: subjects.request('{cluster}'),
    stream: streams.requests,
    summary: 'Asks for a roll. A repeated id runs once.',
  },
  {
    name: 'event',
    action: 'send',
    address: subjects.event('{cluster}', '{id}'),
    stream: streams.events,
    summary: 'Each change of phase, and why a roll waits.',
  },
  {
    name: 'report',
    action: 'send',
    address: subjects.report('{cluster}', '{id}'),
    stream: streams.reports,
    summary: "A roll's one final report.",
  },
  {
    name: 'fleet-report',
    action: 'send',
    address: subjects.fleetReport('{id}'),
    stream: streams.fleetReports,
    summary: "A fleet roll's one final report.",
  },
] as const;

const byChannel = (describe: (channel: (typeof channels)[number]) => Json): Json =>
  Object.fromEntries(channels.map((channel) => [channel.name, describe(channel)]));

/** The schemas that have files of their own. */
const calls = describeCalls([
  [clusterFile, 'cluster'],
  [contract.clusterSpec, 'cluster'],
  [contract.clusterStatus, 'status'],
  [hostStatus, 'host-status'],
  [contract.fleetSummary, 'fleet-report'],
]);

const asyncApi = {
  asyncapi: '3.0.0',
  info: { title: 'Baton', version: manifest.version, description: manifest.description },
  defaultContentType: 'application/json',
  channels: {
    ...byChannel(({ name, address, stream }) => ({
      address,
      description: `A NATS subject, kept in the JetStream stream ${stream}.`,
      parameters: Object.fromEntries(
        Object.entries(parameters).filter(([key]) => address.includes(`{${key}}`)),
      ),
      messages: { [name]: { payload: { $ref: `./${name}.json` } } },
    })),
    ...calls.channels,
  },
  operations: {
    ...byChannel(({ name, action, summary }) => ({
      action,
      summary,
      channel: { $ref: `#/channels/${name}` },
    })),
    ...calls.operations,
  },
};

/** The text of each file in docs/schemas/. */
export const documents: Record<string, string> = Object.fromEntries(
  Object.entries({ ...schemas, asyncapi: asyncApi }).map(([name, json]) => [
    `${name}.json`,
    `${JSON.stringify(json, null, 2)}\n`,
  ]),
);

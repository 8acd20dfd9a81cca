// The calls, as channels and operations of the AsyncAPI document.
import * as z from 'zod';
import { apiSubject, apiVerbs, type CallName } from '../../shared/contract/api.ts';
import { failure } from '../../shared/contract/fields.ts';
import { subjects } from '../../shared/contract/subjects.ts';

type Json = Record<string, unknown>;

const summaries: Record<CallName, string> = {
  apply: 'Creates a cluster, or brings it to a cluster file.',
  get: 'Gives the spec that serves.',
  delete: 'Stops a cluster, or purges it.',
  status: "Gives a cluster's status.",
  whoami: "Gives the login that this caller's reports will have.",
  list: 'Gives the names of all clusters.',
  hosts: 'Gives the status of each host.',
  cordon: 'Keeps a host from getting new clusters, or lets it get them again.',
  forgetHost: 'Forgets a host that is gone for good, and gives the names that are free again.',
  logs: "Gives the last lines of a cluster's logs.",
  plan: 'Says what a roll would do, and changes nothing.',
  rehearse: "Tries a roll on a copy of the cluster's data.",
  rehearseRestore: 'Tries a restore on a copy of a backup.',
  promote: 'Lets a paused, soaking or waiting roll go on.',
  abort: 'Calls off a roll.',
  issue: 'Issues a credential.',
  credentials: 'Gives a page of the credentials that were issued.',
  revoke: 'Ends credentials at once.',
  rotate: 'Starts a rotation of keys, or finishes it.',
  backup: 'Takes a backup.',
  backups: "Lists a cluster's backups.",
  restore: "Replaces a cluster's data with a backup.",
  recover: "Brings up a cluster from a backup, on the user's own database as that is.",
  move: 'Moves a cluster, or one of its replicas, to another host.',
  rebuild: "Makes one replica's data the whole cluster, after etcd has lost its quorum.",
  planFiles: 'Chooses a host for each new cluster, and finds the clusters to prune.',
  stageFile: 'Stores a cluster file for a fleet roll that is about to start.',
  applyFiles: 'Starts a fleet roll of the staged files.',
  rollFleet: 'Starts a fleet roll to a version.',
  steerFleet: 'Pauses, resumes or cancels a fleet roll.',
  fleets: 'Gives one fleet roll, or all that are under way.',
  versions: 'Lists the versions that a host can have, and when their support ends.',
  channels: 'Says how each channel stands.',
  steerChannel: 'Halts a channel, or lets it go on.',
};

/** A call's subject, with `{cluster}` where it names one. */
export function addressOf(name: CallName): string {
  const cluster = 'cluster' in apiVerbs[name].input.shape ? '{cluster}' : undefined;
  return `${subjects.api}.${apiSubject(name, { cluster, spec: { name: '{cluster}' } })}`;
}

/** A schema that has a file of its own is not repeated. A described copy of a schema shares its definition. */
function payloadOf(schema: z.ZodType, files: Map<unknown, string>): z.core.JSONSchema.JSONSchema {
  const { $schema, ...payload } = z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    override({ zodSchema, jsonSchema }) {
      const file = files.get(zodSchema._zod.def);
      if (!file) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      jsonSchema.$ref = `./${file}.json`;
    },
  });
  return payload;
}

/** `named` has the schemas with files of their own. */
export function describeCalls(named: [z.ZodType, string][]): { channels: Json; operations: Json } {
  const files = new Map(named.map(([schema, file]) => [schema._zod.def, file]));
  const [channels, operations]: [Json, Json] = [{}, {}];
  for (const name of Object.keys(apiVerbs) as CallName[]) {
    const { input, output } = apiVerbs[name];
    const [address, asked] = [addressOf(name), payloadOf(input, files)];
    const answer = z.discriminatedUnion('status', [
      z.object({ status: z.literal('done'), output }),
      z.object({ status: z.literal('failed'), failure }),
    ]);
    const required = asked.required?.filter((field) => field !== 'cluster');
    channels[`call-${name}`] = {
      address,
      description: 'A NATS subject, for requests that get one reply when the work is done.',
      parameters: address.includes('{cluster}') ? { cluster: { description: "The cluster's name." } } : {},
      messages: { input: { payload: { ...asked, required: required?.length ? required : undefined } } },
    };
    channels[`answer-${name}`] = {
      address: null,
      description: "The request's reply subject.",
      messages: { answer: { payload: payloadOf(answer, files) } },
    };
    operations[`call-${name}`] = {
      action: 'receive',
      summary: summaries[name],
      channel: { $ref: `#/channels/call-${name}` },
      reply: { channel: { $ref: `#/channels/answer-${name}` } },
    };
  }
  return { channels, operations };
}

// The objects of one resource, whose storage version changes with every minor.
import { violate } from './kernel.ts';

const firstMinor = 33;
const prefix = '/apis/sim/v1';

export class Objects {
  constructor(count = 4) {
    /** The minor that last wrote each. */
    this.minors = Array(count).fill(firstMinor);
  }

  /** Any backup may be as old as the cluster. */
  load() {
    this.minors.fill(firstMinor);
  }

  /** The body of a server's answer, if the request is about these objects. */
  answer(server, method, path) {
    if (path.includes('/apiservices'))
      return { metadata: {}, items: [{ spec: { group: 'sim', version: 'v1' } }] };
    if (!path.startsWith(prefix)) return undefined;
    if (path === prefix)
      return {
        resources: [{ name: 'things', verbs: ['list', 'patch'], storageVersionHash: `${server.minor}` }],
      };
    if (method !== 'PATCH')
      return { metadata: {}, items: this.minors.map((_, name) => ({ metadata: { name } })) };
    if (!server.program.includes(`v1.${server.minor}.`))
      violate('objects are rewritten only after an upgrade is final', server.program);
    this.minors[path.split('/').at(-1)] = server.minor;
    return {};
  }
}

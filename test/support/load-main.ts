// The load as a program, for where a test cannot reach the front itself. It reads an endpoint from its
// first line of input, prints a line when the clients run, and its counts when the input ends.
import { createInterface } from 'node:readline';
import { Load } from '../../shared/kube/load/load.ts';

const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
const { endpoint, mix } = JSON.parse((await lines.next()).value);
const load = await Load.start(endpoint, mix);
console.log('started');
await lines.next();
console.log(JSON.stringify(await load.finish()));
process.exit(0);

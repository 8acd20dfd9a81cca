// One seed: a cluster is made on several hosts, and changed while faults strike. Then it must come to rest, and the
// operator's last file must succeed.
import { Client } from '../../../shared/client/client.ts';
import { disarmFaults } from '../faults.ts';
import { comesToRest } from '../scenario.ts';
import { hostServices, keepService } from '../services.ts';
import { Host } from '../world/host.ts';
import { note, pass, violate, world } from '../world/kernel.ts';
import { Objects } from '../world/objects.ts';
import { ReplicaHost } from '../world/replica-host.ts';
import { armFaults, findAgain } from './faults.ts';
import { Guarantees } from './guarantees.ts';
import { Operator, plans } from './operator.ts';
import { unsettledHosts, unsettledRequests } from './rest.ts';

/** How long the services need to find each other after a fault. */
const reconnectMs = 1000;

/** There is one host more than the cluster needs. The schedulers have a machine of their own. */
export function populate(count) {
  world.host = new Host();
  const data = { lease: world.host.lease, objects: new Objects(1) };
  world.hosts = Array.from(
    { length: count + 1 },
    (_, at) => new ReplicaHost(String.fromCharCode(97 + at), `10.0.1.${at + 1}`, data),
  );
  world.guarantees = new Guarantees();
}

async function awaitReports(operator, boundMs) {
  for (const until = world.now + boundMs; unsettledRequests(operator) && world.now < until; ) await pass(200);
}

async function create(operator) {
  for (const until = world.now + 600_000; !(await operator.apply()); await pass(1000))
    if (world.now > until) return violate('an operator is served in the end', 'the cluster was not created');
}

/** A lost host comes back, unless the cluster has replaced it. Then it may stay away. */
function endFaults(operator) {
  disarmFaults();
  note(() => 'no more faults');
  for (const host of world.hosts) {
    host.flaws.clear();
    if (!host.isLost || (!operator.hosts.includes(host.name) && world.random.chance(0.3))) continue;
    findAgain(host);
  }
}

/** Whatever an operation has left unfinished, the same file with hosts that are up must finish. */
async function mend(operator) {
  const up = world.hosts.filter(({ isLost }) => !isLost).map(({ name }) => name);
  const { hosts: wanted } = operator.file;
  const hosts = wanted.length !== 2 && wanted.every((each) => up.includes(each)) ? wanted : up;
  const answer = await operator.apply({ hosts });
  await comesToRest('all comes to rest', () => unsettledRequests(operator));
  const report = world.guarantees.reports().find(({ id }) => id === answer?.id);
  if (!answer || (report && report.outcome !== 'succeeded'))
    violate('a file succeeds once the faults have ended', report?.error ?? 'it was refused');
  await comesToRest('the replicas converge', () => unsettledHosts({ isMended: true }));
  if (`${operator.hosts.sort()}` !== `${hosts.toSorted()}`)
    violate('the last file is what serves', `it has ${hosts}, and the cluster ${operator.hosts}`);
}

export async function script(struck) {
  const { random, hosts, guarantees } = world;
  for (const host of hosts) for (const name of hostServices) keepService(name, host);
  keepService('roll-scheduler');
  if (random.chance(0.3)) keepService('roll-scheduler');
  const plan = random.pick(plans);
  const size = plan[0] !== 'loseHost' && random.chance(0.25) ? 1 : hosts.length - 1;
  const operator = new Operator(await Client.connect({ url: 'nats://nats' }), size);
  const early = random.chance(0.15);
  await pass(200);
  if (early) armFaults(plan.length + 1, struck);
  await create(operator);
  await awaitReports(operator, 120_000);
  if (!early) armFaults(plan.length, struck);

  for (const step of plan) {
    await operator[step]();
    await awaitReports(operator, random.chance(0.15) ? random.span(1, 3000) : 120_000);
  }

  endFaults(operator);
  await pass(Math.max(0, world.calmAt + reconnectMs - world.now));
  const isMended = () => guarantees.reports().every(({ outcome }) => outcome === 'succeeded');
  await comesToRest('all comes to rest', () => unsettledRequests(operator));
  await comesToRest(
    'the replicas converge',
    () => unsettledHosts({ isMended: isMended() }) ?? unsettledRequests(operator),
  );
  if (!isMended()) await mend(operator);
  guarantees.judgeReports(operator.accepted);
}

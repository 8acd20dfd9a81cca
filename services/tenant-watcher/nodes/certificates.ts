// Follows the nodes' certificate signing requests: it approves those for serving, and lists the client certificates
// that have been issued among the cluster's credentials, so that they can be revoked.

import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { V1CertificateSigningRequest, V1Node } from '@kubernetes/client-node';
import { nodePrefix, nodesGroup } from '../../../shared/contract/nodes.ts';
import { entryFile, idOfSerial, idsIn } from '../../../shared/host/credential-files.ts';
import { noteIssued } from '../../../shared/host/credentials.ts';
import { caNames, setOf, stemOf } from '../../../shared/host/keys.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { isStatus } from '../../../shared/kube/api.ts';
import { mirror } from '../../../shared/kube/mirror.ts';
import { paths } from '../../../shared/kube/objects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { certificatesIn } from '../../../shared/system/pem.ts';
import { bootId } from '../../../shared/system/procfs.ts';
import { Serial } from '../../../shared/system/serial.ts';
import type { Round } from '../addons/objects.ts';
import { servingObjection } from './serving-names.ts';

type Request = V1CertificateSigningRequest;

const collection = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
/** A request that has to wait is judged again this often, since its node's addresses may have changed. */
const againMs = 5000;
/** The server is on loopback, where no connection is lost in silence, so the watch is seldom renewed. */
const watchSeconds = 300;
/** The list goes to other replicas in one message, so nodes that come and go must not lengthen it without end. */
const mostListed = 5000;

function noteClientCertificate({ layout, record }: Round, { spec, status }: Request): void {
  if (spec.signerName !== 'kubernetes.io/kube-apiserver-client-kubelet' || !status?.certificate) return;
  const pem = atob(status.certificate);
  const certificate = new X509Certificate(pem);
  if (existsSync(layout.pki(record.name, entryFile('credential', idOfSerial(certificate.serialNumber)))))
    return;
  if (idsIn(layout.pki(record.name, ''), 'credential').length >= mostListed)
    throw new Error(`${mostListed} credentials are listed already, so revoking a newer one takes --unlisted`);
  const ca = setOf(slotOf(record), 'ca').accepted.find((generation) =>
    certificatesIn(layout.pki(record.name, `${stemOf(caNames.client, generation)}.crt`)).some(
      ({ publicKey }) => certificate.verify(publicKey),
    ),
  );
  const user = /^CN=(.*)$/m.exec(certificate.subject)?.[1];
  if (ca !== undefined && user)
    noteIssued(layout, record, pem, { user, groups: [nodesGroup], requestedBy: spec.username }, ca);
}

/** A request that was not made by a node is for an admin to decide. */
const awaitsUs = ({ spec, status }: Request): boolean =>
  spec.signerName === 'kubernetes.io/kubelet-serving' &&
  !status?.conditions?.length &&
  Boolean(spec.username?.startsWith(nodePrefix) && spec.groups?.includes(nodesGroup));

async function approve({ api, signal }: Round, request: Request): Promise<void> {
  const condition = {
    type: 'Approved',
    status: 'True',
    reason: 'BatonApproved',
    message: "The names and addresses are the node's own.",
  };
  // The resource version makes sure that this is the request which was judged.
  await api
    .json(`${collection}/${encodeURIComponent(request.metadata?.name ?? '')}/approval`, {
      method: 'PUT',
      body: { ...request, status: { conditions: [condition] } },
      signal,
    })
    .catch((error) => (isStatus(error, 404, 409) ? undefined : Promise.reject(error)));
}

/** Returns why the others wait. They are not denied, so that an admin can still approve them. */
async function judge(round: Round, requests: Request[]): Promise<string[]> {
  const { api, record, signal } = round;
  // Only a host with nodes pays for the certificate library's memory.
  const { readServingRequest } = await import('../../../shared/control-plane/pki/certificates.ts');
  const { items: nodes } = await api.list<V1Node>(`${paths.nodes}?resourceVersion=0`, { signal });
  const waiting = new Map<string, string>();
  for (const request of requests) {
    const { username = '', request: encoded } = request.spec;
    const node = username.slice(nodePrefix.length);
    const asked = readServingRequest(atob(encoded));
    const why =
      asked?.user === username
        ? servingObjection(node, asked.names, { record, nodes, bootId: bootId() })
        : "it is not a kubelet's request in that node's name";
    if (why)
      waiting.set(
        node,
        `node ${node}: the request ${request.metadata?.name} for a serving certificate waits, since ${why}`,
      );
    else await approve(round, request);
  }
  return [...waiting.values()];
}

/** Runs until the round's signal aborts. */
export async function tendNodeCertificates(
  next: () => Round,
  report: (problems: string[]) => void,
): Promise<void> {
  const { api, signal } = next();
  const serial = new Serial();
  let [requests, isQueued, timer] = [
    new Map<string, Request>(),
    false,
    undefined as NodeJS.Timeout | undefined,
  ];
  const noted = new WeakSet<Request>();

  async function look(): Promise<void> {
    isQueued = false;
    clearTimeout(timer);
    const problems: string[] = [];
    const complain = (error: unknown): string[] => [
      `a node's certificate could not be seen to: ${messageOf(error)}`,
    ];
    for (const request of requests.values()) {
      try {
        if (!noted.has(request)) noteClientCertificate(next(), request);
        noted.add(request);
      } catch (error) {
        problems.push(...complain(error));
      }
    }
    const pending = [...requests.values()].filter(awaitsUs);
    if (pending.length > 0) problems.push(...(await judge(next(), pending).catch(complain)));
    if (problems.length > 0 && !signal.aborted) timer = setTimeout(lookSoon, againMs).unref();
    report([...new Set(problems)]);
  }

  function lookSoon(): void {
    if (isQueued || signal.aborted) return;
    isQueued = true;
    void serial.run('', look);
  }

  await mirror<Request>(
    api,
    collection,
    signal,
    {
      changed(all) {
        requests = all;
        lookSoon();
      },
    },
    { watchSeconds },
  );
}

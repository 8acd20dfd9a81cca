import { readFileSync } from 'node:fs';
import type { ClusterSpec } from '../../contract/cluster.ts';
import type { SlotName } from '../../contract/fields.ts';
import type { Front } from '../../contract/host.ts';
import { slotApi } from '../../host/access.ts';
import { type CaName, caNames, issuerOf, trustOf } from '../../host/keys.ts';
import { type ClusterRecord, frontsOf, type Program, type SlotConfig, slotOf } from '../../host/record.ts';
import { Api } from '../../kube/api.ts';
import { BatonError } from '../../system/errors.ts';
import { loopback } from '../../system/ports.ts';
import type { ClusterHandle } from '../cluster.ts';
import type { Host } from '../host.ts';

/** One slot of one cluster, as its members see it. */
export class Slot<Of extends ClusterHandle = ClusterHandle> {
  readonly cluster: Of;
  readonly name: SlotName;

  constructor(cluster: Of, name: SlotName = cluster.record.activeSlot) {
    this.cluster = cluster;
    this.name = name;
  }

  get host(): Host {
    return this.cluster.host;
  }

  get record(): ClusterRecord {
    return this.cluster.record;
  }

  get config(): SlotConfig {
    return slotOf(this.record, this.name);
  }

  get spec(): ClusterSpec {
    return slotOf(this.record, this.name).spec;
  }

  /** The front that the cluster has while this slot serves. */
  get front(): Front {
    return frontsOf(this.record, this.name)[0];
  }

  program(name: string): Program {
    const program = slotOf(this.record, this.name).programs[name] ?? this.record.shared.programs[name];
    if (!program)
      throw new BatonError('ProgramUnavailable', `the record of ${this.record.name} names no ${name}`);
    return program;
  }

  port(purpose: string): number {
    const port = slotOf(this.record, this.name).ports[purpose] ?? this.record.shared.ports[purpose];
    if (!port) throw new BatonError('BadSpec', `${this.record.name} holds no port for ${purpose}`);
    return port;
  }

  /** A file in the slot's own directory. */
  file(name: string): string {
    return this.host.layout.slot(this.record.name, this.name, name);
  }

  /** A file of the members without a slot. */
  sharedFile(...segments: string[]): string {
    return this.host.layout.slot(this.record.name, undefined, ...segments);
  }

  pki(name: string): string {
    return this.host.layout.pki(this.record.name, name);
  }

  readPki(name: string): string {
    return readFileSync(this.pki(name), 'utf8');
  }

  /** The path, without its ending, of the CA from which this slot issues. */
  issuer(name: CaName): string {
    return issuerOf(this.host.layout, this.record, name, this.name);
  }

  /** The certificates of the CAs that this slot accepts. */
  trust(name: CaName): string {
    return trustOf(this.host.layout, this.record, name, this.name);
  }

  /** The admin's client for this slot's server. */
  api(): Api {
    return slotApi(this.host.layout, this.record, this.name);
  }

  /** A client for another of its ports. `ca` and `identity` are files in `pki/`. */
  apiAt(purpose: string, ca?: string, identity?: string): Api {
    return new Api({
      host: loopback,
      port: this.port(purpose),
      ca: ca ? this.readPki(ca) : this.trust(caNames.server),
      identity: identity && this.readPki(identity),
    });
  }

  /** The slot that a member is recorded under. */
  placeOf(member: { shared?: boolean }): SlotName | undefined {
    return member.shared ? undefined : this.name;
  }

  logOf(member: { name: string; shared?: boolean }): string {
    return this.host.layout.memberLog(this.record.name, this.placeOf(member), member.name);
  }
}

import type { Gauge } from 'prom-client';
import type { ReplicaStatus } from '../../shared/contract/status.ts';
import type { Scrape } from '../../shared/service/scrape.ts';

/** Declares the gauges for clusters with several hosts, and returns the function that sets them for one. */
export function replicaGauges(
  scrape: Scrape,
): (cluster: string, host: string, replicas: ReplicaStatus[]) => void {
  const ofReplica = (name: string, help: string, ...more: string[]): Gauge =>
    scrape.gauge<string>(name, help, 'cluster', 'host', ...more);
  const states = ofReplica('baton_replica_state', "Each replica's state, as this host knows it.", 'state');
  const info = ofReplica('baton_replica_info', "The version of this host's replica.", 'version');
  const ready = ofReplica('baton_replica_ready', "1 if this host's replica serves with its own server.");
  const leads = ofReplica('baton_replica_leads_controllers', '1 if a controller on this host leads.');
  const voters = ofReplica('baton_etcd_voters', "How many voters Baton's etcd has, as this host knows it.");
  const inQuorum = ofReplica('baton_etcd_in_quorum', "1 if this host's member votes, and knows a leader.");
  const leader = ofReplica('baton_etcd_leader', "1 if this host's member leads.");

  return (cluster, host, replicas) => {
    for (const each of replicas) states.set({ cluster, host: each.host, state: each.state }, 1);
    const own = replicas.find((each) => each.host === host);
    if (!own) return;
    const labels = { cluster, host };
    ready.set(labels, own.ready ? 1 : 0);
    leads.set(labels, own.leadsControllers ? 1 : 0);
    if (own.version) info.set({ ...labels, version: own.version }, 1);
    if (!own.votes) return;
    voters.set(labels, replicas.filter(({ votes }) => votes).length);
    inQuorum.set(labels, Number(own.etcd === 'leader' || own.etcd === 'follower'));
    leader.set(labels, Number(own.etcd === 'leader'));
  };
}

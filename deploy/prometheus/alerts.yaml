groups:
  - name: baton
    rules:
      - alert: BatonClusterNotAnswering
        expr: baton_probe_success == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} does not answer through its front"
          description: "See baton status {{ $labels.cluster }} and baton logs {{ $labels.cluster }}."
      - alert: BatonRollFailed
        expr: sum(increase(baton_rolls_total{outcome="failed"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "A roll has failed and needs an operator"
          description: "Its report says what serves and what to run next. See baton reports."
      - alert: BatonRollUndone
        expr: sum by (outcome) (increase(baton_rolls_total{outcome=~"aborted|rolledBack"}[30m])) > 0
        labels: { severity: info }
        annotations:
          summary: "A roll was {{ $labels.outcome }}, and the old version serves"
          description: "See baton reports for the cause."
      - alert: BatonClusterNotReady
        expr: baton_cluster_condition{condition="Ready"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} is not Ready"
          description: "See baton status {{ $labels.cluster }}."
      - alert: BatonClusterUnreadable
        expr: max by (cluster) (baton_cluster_unreadable) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The state of {{ $labels.cluster }} cannot be read"
          description: "Run baton doctor on its host."
      - alert: BatonServiceDown
        expr: up{job="baton"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The service at {{ $labels.instance }} is down"
          description: "Clusters go on serving. Run baton doctor on that host."
      - alert: BatonServiceWithoutNats
        expr: baton_service_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.host }} has no NATS"
          description: "Clusters go on serving. Run baton doctor on that host."
      - alert: BatonQueueLong
        expr: max by (cluster) (baton_queue_depth) > 5
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Rolls of {{ $labels.cluster }} are piling up"
          description: "baton status {{ $labels.cluster }} says what the first waits for."
      - alert: BatonFrontFull
        expr: increase(baton_front_refused_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The front of {{ $labels.cluster }} has refused clients"
          description: "Raise the relay's limit on open files, or find the client that opens so many."
      - alert: BatonCertificateExpiring
        expr: baton_certificate_expiry_timestamp_seconds{kind="leaf"} - time() < 14 * 86400
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Certificates of {{ $labels.cluster }} expire within 14 days"
          description: "A roll renews them. Run baton roll {{ $labels.cluster }}."
      - alert: BatonAuthorityExpiring
        expr: baton_certificate_expiry_timestamp_seconds{kind="authority"} - time() < 180 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A CA of {{ $labels.cluster }} expires within 180 days"
          description: "Run baton rotate {{ $labels.cluster }} ca, and leave time to renew the nodes and kubeconfigs."
      - alert: BatonChannelHalted
        expr: max by (channel) (baton_channel_halted) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The channel {{ $labels.channel }} has halted, and its clusters take no patches"
          description: "See baton channel status, and then run baton channel resume {{ $labels.channel }}."
      - alert: BatonBackupOld
        # Any one replica's backup has all the data.
        expr: >-
          time() - max by (cluster) (baton_backup_timestamp_seconds)
          > 2 * max by (cluster) (baton_backup_interval_seconds)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has missed two scheduled backups"
          description: "See baton status {{ $labels.cluster }}."
      - alert: BatonBackupFailing
        expr: baton_backup_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The scheduled backup of {{ $labels.cluster }} fails"
          description: "See baton status {{ $labels.cluster }}."
      - alert: BatonStoreNearQuota
        expr: baton_store_used_bytes > 0.8 * baton_store_quota_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The etcd of {{ $labels.cluster }} is over 80% full, although Baton compacts it"
          description: "Delete objects, or raise storeQuota in the cluster file."
      - alert: BatonStoreFull
        expr: baton_store_alarm == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The etcd of {{ $labels.cluster }} is full, and refuses writes"
          description: "See baton status {{ $labels.cluster }}."
  # A dead host says nothing, so these compare what all of a cluster's hosts say. One Prometheus must scrape them all.
  - name: baton-replicas
    rules:
      - alert: BatonReplicaDown
        expr: >-
          max by (cluster, host) (baton_replica_state{state="serving"})
          unless on (cluster, host) baton_replica_ready == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The replica of {{ $labels.cluster }} on {{ $labels.host }} is down, or its host is silent"
          description: "See baton status {{ $labels.cluster }}. If the host is gone for good, name another in hosts."
      - alert: BatonReplicaBehind
        expr: max by (cluster, host) (baton_replica_state{state="behind"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The replica of {{ $labels.cluster }} on {{ $labels.host }} has missed a change, and does not serve"
          description: "It catches up when its host and the scheduler answer. See baton status {{ $labels.cluster }}."
      - alert: BatonQuorumWithoutSpare
        expr: >-
          sum by (cluster) (baton_etcd_in_quorum) > 0
          and sum by (cluster) (baton_etcd_in_quorum) <= floor(max by (cluster) (baton_etcd_voters) / 2) + 1
          and max by (cluster) (baton_etcd_voters) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The etcd of {{ $labels.cluster }} stops if one more member does"
          description: "Bring back or replace the host that baton status {{ $labels.cluster }} names."
      - alert: BatonQuorumLost
        expr: max by (cluster) (baton_etcd_in_quorum) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The etcd of {{ $labels.cluster }} has lost its quorum"
          description: "Bring a host back. If that is impossible, see baton rebuild --help."
      - alert: BatonReplicaVersionsDiffer
        expr: count by (cluster) (count by (cluster, version) (baton_replica_info)) > 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The replicas of {{ $labels.cluster }} run different versions"
          description: "An upgrade has stopped halfway. Its report says what to run next. See baton reports {{ $labels.cluster }}."

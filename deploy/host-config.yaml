# A config.yaml for the state directory, with what custom.yaml and full-stack.yaml need.
cloudProviders:
  example:
    command: [/opt/cloud/controller-manager]

distributions:
  bare-apiserver:
    command:
      - /opt/kubernetes/{version}/bin/kube-apiserver
      - --bind-address=127.0.0.1
      - --secure-port={port}
      - --advertise-address={advertiseAddress}
      - --etcd-servers={storeUrl}
      - --etcd-servers-overrides={storeOverrides}
      - --etcd-cafile={storeCa}
      - --etcd-certfile={storeCert}
      - --etcd-keyfile={storeKey}
      - --tls-cert-file={serverCert}
      - --tls-private-key-file={serverKey}
      - --client-ca-file={clientCa}
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file={serviceAccountKey}
      - --service-account-signing-key-file={serviceAccountKey}
      - --service-cluster-ip-range=10.96.0.0/12
      - --authorization-mode=RBAC
      - --endpoint-reconciler-type=none
      - --shutdown-watch-termination-grace-period=5s
    gate:
      path: /readyz

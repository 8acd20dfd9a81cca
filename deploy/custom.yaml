# A server that the host's config describes: see host-config.yaml.
name: api
distribution: custom
custom: bare-apiserver
version: v1.33.4
store:
  kind: etcd

# A server that the host's config describes: see host-config.yaml.
name: api
distribution: custom
custom: bare-apiserver
version: v1.36.8
store:
  kind: etcd

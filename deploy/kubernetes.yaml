# Upstream Kubernetes on kine, with a Postgres that Baton runs.
name: prod
distribution: kubernetes
version: v1.36.8
store:
  kind: kine

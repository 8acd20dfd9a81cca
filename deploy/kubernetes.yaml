# Upstream Kubernetes on kine, with a Postgres that Baton runs.
name: prod
distribution: kubernetes
version: v1.33.4
store:
  kind: kine

# An agentless k3s on kine, with a Postgres that Baton runs. Experimental: see docs/how-to/distributions.md.
name: edge
distribution: k3s
version: v1.36.8+k3s1
store:
  kind: kine
k3s:
  disable: [traefik]

# A cluster for docker-compose.yml: on its Postgres, and on the port that it publishes.
name: prod
distribution: kubernetes
version: v1.36.8
port: 6443
store:
  kind: kine
  dsnFile: /var/lib/baton/postgres.dsn

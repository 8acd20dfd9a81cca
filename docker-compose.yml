# NATS, Postgres and the five services on one Docker engine. See docs/how-to/deploy.md.
name: baton

x-timing: &timing
  interval: 10s
  timeout: 10s
  start_period: 60s

x-baton: &baton
  image: baton:local
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-on-host: &on-host
  <<: *baton
  network_mode: service:host
  pid: service:host
  environment: [BATON_TOOLS_MIRROR]
  volumes:
    - host:/var/lib/baton
    - ${BATON_PROGRAMS:-programs}:/var/cache/baton
  depends_on:
    host: { condition: service_started, restart: true }
    nats: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  setup:
    build: { context: ., dockerfile: deploy/Dockerfile }
    image: baton:local
    pull_policy: never
    user: root
    network_mode: none
    entrypoint: [sh, /opt/baton/compose-setup.sh]
    environment: { BATON_HOST: docker }
    volumes:
      - setup:/volumes/setup
      - nats-config:/volumes/nats
      - postgres-password:/volumes/postgres
      - scheduler:/volumes/scheduler
      - host:/volumes/host
      - operator:/volumes/operator

  nats:
    image: nats:2-alpine
    restart: unless-stopped
    working_dir: /etc/baton
    command: [sh, -c, "sh move-streams.sh && exec nats-server --config nats.conf --http_port 8222"]
    volumes:
      - nats-config:/etc/baton:ro
      - nats:/data
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      <<: *timing
      interval: 2s
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: baton
      POSTGRES_DB: kine
      POSTGRES_PASSWORD_FILE: /etc/baton/password
    volumes:
      - postgres-password:/etc/baton:ro
      - postgres:/var/lib/postgresql/data
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      <<: *timing
      interval: 2s
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, baton, --dbname, kine]

  roll-scheduler:
    <<: *baton
    command: [service, roll-scheduler]
    volumes:
      - scheduler:/var/lib/baton
    depends_on:
      nats: { condition: service_healthy }
    healthcheck:
      <<: *timing
      test: [CMD, baton, service, roll-scheduler, --probe]

  # It only holds the network and pid namespaces, so that each host service can restart alone.
  host:
    <<: *baton
    entrypoint: [sleep, infinity]
    init: true
    hostname: docker
    ports:
      - ${BATON_PUBLISH:-127.0.0.1:6443}:6443
    depends_on:
      setup: { condition: service_completed_successfully }

  slot-placer:
    <<: *on-host
    command: [service, slot-placer]
    healthcheck:
      <<: *timing
      test: [CMD, baton, service, slot-placer, --probe]

  front-agent:
    <<: *on-host
    command: [service, front-agent]
    healthcheck:
      <<: *timing
      test: [CMD, baton, service, front-agent, --probe]

  tenant-watcher:
    <<: *on-host
    command: [service, tenant-watcher]
    healthcheck:
      <<: *timing
      test: [CMD, baton, service, tenant-watcher, --probe]

  host-authority:
    <<: *on-host
    command: [service, host-authority]
    healthcheck:
      <<: *timing
      test: [CMD, baton, service, host-authority, --probe]

  # docker compose run --rm --no-deps baton status
  baton:
    <<: *baton
    restart: "no"
    profiles: [cli]
    network_mode: service:host
    pid: service:host
    environment: { BATON_NATS_LOGIN: /login }
    volumes:
      - operator:/login:ro
      # `kubeconfig` and `node-config` note each credential here, so that it can be revoked.
      - host:/var/lib/baton

volumes:
  setup:
  nats-config:
  nats:
  postgres-password:
  postgres:
  scheduler:
  host:
  operator:
  programs:

# The gate, a sample shop, and the example module and subscriber, each on a role of its own.
# Run deploy/compose/make-env first. docs/deploying.md has the rest.

x-image: &gate-image
  image: countersign:local
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./deploy/compose/countersign.toml:/etc/countersign/countersign.toml:ro

x-service: &service
  <<: *gate-image
  restart: unless-stopped
  # A shutdown drains for up to 25 s.
  stop_grace_period: 35s
  depends_on:
    grants: { condition: service_completed_successfully }
    nats: { condition: service_healthy }

x-example: &example
  image: countersign-examples:local
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-psql: &psql
  image: postgres:15-bookworm
  user: postgres
  volumes:
    - ./deploy/postgres:/sql/gate:ro
    - ./deploy/compose/sql:/sql/samples:ro
    - ./crates/cli/demo/shop.sql:/sql/shop.sql:ro

x-probe: &probe
  interval: 3s
  timeout: 5s
  retries: 20

x-settings: &settings
  COUNTERSIGN_CONFIG: /etc/countersign/countersign.toml
  COUNTERSIGN_PUBLIC_URL: http://127.0.0.1:7400
  OTEL_EXPORTER_OTLP_ENDPOINT: "${TRACES_URL:-}"
  OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: "${METRICS_URL:-}"

x-issuers: &issuers
  AGENT_TOKEN_SECRET: ${AGENT_TOKEN_SECRET:?run deploy/compose/make-env}
  PERSON_TOKEN_SECRET: ${PERSON_TOKEN_SECRET:?run deploy/compose/make-env}

services:
  postgres:
    image: postgres:15-bookworm
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/compose/make-env}
    ports: ["127.0.0.1:7432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --dbname, "postgres://postgres@127.0.0.1:5432"]

  nats:
    image: nats:2.10-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    restart: unless-stopped
    environment:
      NATS_GATE_PASSWORD: ${NATS_GATE_PASSWORD}
      NATS_PREPARE_PASSWORD: ${NATS_PREPARE_PASSWORD}
      NATS_SUBSCRIBER_PASSWORD: ${NATS_SUBSCRIBER_PASSWORD}
    ports: ["127.0.0.1:7422:4222"]
    volumes:
      - ./deploy/nats/nats.conf:/etc/nats/nats.conf:ro
      - nats:/var/lib/nats
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  databases:
    <<: *psql
    command:
      - psql
      - --set=ON_ERROR_STOP=1
      - --file=/sql/gate/gate-roles.sql
      - --file=/sql/samples/databases.sql
      - postgres://postgres@postgres:5432/postgres
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
      OWNER_PASSWORD: ${OWNER_PASSWORD}
      PREPARE_PASSWORD: ${PREPARE_PASSWORD}
      EXECUTION_PASSWORD: ${EXECUTION_PASSWORD}
      SWEEPER_PASSWORD: ${SWEEPER_PASSWORD}
      # An older .env has none until make-env is run again. The stand-in opens nothing but reads of the sample shop.
      NOTIFIER_PASSWORD: ${NOTIFIER_PASSWORD:-${SHOP_READER_PASSWORD}}
      SHOP_READER_PASSWORD: ${SHOP_READER_PASSWORD}
      SHOP_WRITER_PASSWORD: ${SHOP_WRITER_PASSWORD}
      WORKSPACE_PASSWORD: ${WORKSPACE_PASSWORD}
      SUBSCRIBER_PASSWORD: ${SUBSCRIBER_PASSWORD}
    depends_on:
      postgres: { condition: service_healthy }

  migrate:
    <<: *gate-image
    build: { context: ., dockerfile: deploy/Dockerfile, target: gate }
    pull_policy: build
    command: [countersign, migrate]
    environment:
      COUNTERSIGN_CONFIG: /etc/countersign/countersign.toml
      COUNTERSIGN_DATABASE_URL: postgres://countersign_owner:${OWNER_PASSWORD}@postgres:5432/countersign
      SHOP_DATABASE_URL: postgres://countersign_owner:${OWNER_PASSWORD}@postgres:5432/shop
    depends_on:
      databases: { condition: service_completed_successfully }

  grants:
    <<: *psql
    command:
      - psql
      - --set=ON_ERROR_STOP=1
      - --file=/sql/gate/gate-grants.sql
      - --command=\connect shop
      - --file=/sql/gate/target-grants.sql
      - postgres://countersign_owner@postgres:5432/countersign
    environment:
      PGPASSWORD: ${OWNER_PASSWORD}
    depends_on:
      migrate: { condition: service_completed_successfully }

  prepare:
    <<: *service
    command: [countersign, serve, prepare, --listen, "0.0.0.0:7401"]
    environment:
      <<: [*settings, *issuers]
      COUNTERSIGN_DATABASE_URL: postgres://countersign_prepare:${PREPARE_PASSWORD}@postgres:5432/countersign
      COUNTERSIGN_NATS_URL: nats://prepare:${NATS_PREPARE_PASSWORD}@nats:4222
      SHOP_READ_DATABASE_URL: postgres://shop_reader:${SHOP_READER_PASSWORD}@postgres:5432/shop
      WORKSPACE_URL: http://workspace:7410
      WORKSPACE_READ_SECRET: ${WORKSPACE_READ_SECRET}
    healthcheck:
      <<: *probe
      test: [CMD, countersign, health, "http://127.0.0.1:7401"]

  execution:
    <<: *service
    command: [countersign, serve, execution, --listen, "0.0.0.0:7402"]
    environment:
      <<: [*settings, *issuers]
      COUNTERSIGN_DATABASE_URL: postgres://countersign_execution:${EXECUTION_PASSWORD}@postgres:5432/countersign
      COUNTERSIGN_NATS_URL: nats://gate:${NATS_GATE_PASSWORD}@nats:4222
      SHOP_DATABASE_URL: postgres://shop_writer:${SHOP_WRITER_PASSWORD}@postgres:5432/shop
      WORKSPACE_URL: http://workspace:7410
      WORKSPACE_SECRET: ${WORKSPACE_SECRET}
      SLACK_SIGNING_SECRET: "${SLACK_SIGNING_SECRET:-}"
    healthcheck:
      <<: *probe
      test: [CMD, countersign, health, "http://127.0.0.1:7402"]

  sweeper:
    <<: *service
    command: [countersign, serve, sweeper, --listen, "0.0.0.0:7403"]
    environment:
      <<: [*settings, *issuers]
      COUNTERSIGN_DATABASE_URL: postgres://countersign_sweeper:${SWEEPER_PASSWORD}@postgres:5432/countersign
      COUNTERSIGN_NATS_URL: nats://gate:${NATS_GATE_PASSWORD}@nats:4222
    healthcheck:
      <<: *probe
      test: [CMD, countersign, health, "http://127.0.0.1:7403"]

  notifier:
    <<: *service
    command: [countersign, serve, notifier, --listen, "0.0.0.0:7404"]
    environment:
      <<: *settings
      COUNTERSIGN_DATABASE_URL: postgres://countersign_notifier:${NOTIFIER_PASSWORD:-${SHOP_READER_PASSWORD}}@postgres:5432/countersign
      # The variables of the examples in docs/notifications.md. Set those that you use in .env.
      OPS_HOOK_URL: "${OPS_HOOK_URL:-}"
      OPS_HOOK_SECRET: "${OPS_HOOK_SECRET:-}"
      SLACK_BOT_TOKEN: "${SLACK_BOT_TOKEN:-}"
      SMTP_URL: "${SMTP_URL:-}"
    healthcheck:
      <<: *probe
      test: [CMD, countersign, health, "http://127.0.0.1:7404"]
    depends_on:
      grants: { condition: service_completed_successfully }

  gateway:
    <<: *service
    command: [countersign, serve, gateway, --listen, "0.0.0.0:7400"]
    environment:
      <<: *settings
      COUNTERSIGN_PREPARE_URL: http://prepare:7401
      COUNTERSIGN_EXECUTION_URL: http://execution:7402
      COUNTERSIGN_SWEEPER_URL: http://sweeper:7403
    ports: ["127.0.0.1:7400:7400"]
    healthcheck:
      <<: *probe
      test: [CMD, countersign, health, "http://127.0.0.1:7400"]
    depends_on:
      prepare: { condition: service_healthy }
      execution: { condition: service_healthy }

  workspace:
    <<: *example
    build: { context: ., dockerfile: deploy/Dockerfile, target: examples }
    pull_policy: build
    command: [workspace_module]
    environment:
      WORKSPACE_LISTEN: 0.0.0.0:7410
      WORKSPACE_DATABASE_URL: postgres://workspace:${WORKSPACE_PASSWORD}@postgres:5432/workspace
      WORKSPACE_SECRET: ${WORKSPACE_SECRET}
      WORKSPACE_READ_SECRET: ${WORKSPACE_READ_SECRET}
    healthcheck:
      <<: *probe
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7410"]
    depends_on:
      databases: { condition: service_completed_successfully }

  subscriber:
    <<: *example
    command: [subscriber]
    environment:
      COUNTERSIGN_NATS_URL: nats://subscriber:${NATS_SUBSCRIBER_PASSWORD}@nats:4222
      SUBSCRIBER_DATABASE_URL: postgres://subscriber:${SUBSCRIBER_PASSWORD}@postgres:5432/subscriber
      OTEL_EXPORTER_OTLP_ENDPOINT: "${TRACES_URL:-}"
      OTEL_SERVICE_NAME: subscriber
    depends_on:
      # It creates the stream.
      sweeper: { condition: service_healthy }

  jaeger:
    image: jaegertracing/all-in-one:1.65.0
    profiles: [observability]
    restart: unless-stopped
    environment:
      COLLECTOR_OTLP_HTTP_HOST_PORT: 0.0.0.0:4318
      MEMORY_MAX_TRACES: "50000"
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [observability]
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

volumes:
  postgres:
  nats:
  prometheus:

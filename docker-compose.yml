# The whole lab: `docker compose up`. docs/containers.md has the addresses and the variables.
name: qtrunk

x-confined: &confined
  user: "65534:65534"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  pids_limit: 512
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m }

x-qtrunk: &qtrunk
  <<: *confined
  image: qtrunk-lab:${QTRUNK_ENGINE:-cpu}
  pull_policy: never # `setup` builds it

x-after-setup: &after-setup
  setup: { condition: service_completed_successfully }

x-health: &health
  interval: 5s
  timeout: 5s
  start_period: 5m

x-lab: &lab
  QTRUNK_ENGINE: ${QTRUNK_ENGINE:-cpu}
  QTRUNK_LINES: ${QTRUNK_LINES:-10.14.14}
  QTRUNK_CONTROLLER_PORT: ${QTRUNK_CONTROLLER_PORT:-8443}
  QTRUNK_GRAFANA_PORT: ${QTRUNK_GRAFANA_PORT:-3000}
  QTRUNK_PROMETHEUS_PORT: ${QTRUNK_PROMETHEUS_PORT:-9090}

x-node: &node
  <<: *qtrunk
  command: [python, -m, qtrunk_containers.node]
  # Equal limits leave no swap, which keeps keys off the disk.
  mem_limit: 1g
  memswap_limit: 1g
  depends_on: *after-setup
  healthcheck:
    <<: *health
    test: [CMD, answers, api-tls, "https://127.0.0.1:7403/metrics"]

services:
  # Makes the certificates and configuration files, and ends. It alone has the CAs' keys.
  setup:
    <<: *qtrunk
    build:
      context: .
      dockerfile: deploy/containers/Containerfile
      target: ${QTRUNK_ENGINE:-cpu}
    pull_policy: build
    command: [python, -m, qtrunk_containers.setup]
    environment: *lab
    restart: "no"
    network_mode: none
    volumes:
      - pki:/lab/pki
      - alice:/lab/alice
      - bob:/lab/bob
      - carol:/lab/carol
      - controller:/lab/controller
      - emulator:/lab/emulator
      - grafana:/lab/grafana
      - opendaylight:/lab/opendaylight
      - operator:/lab/operator
      - prometheus:/lab/prometheus

  emulator:
    <<: *qtrunk
    command: qtrunk emulator run --issued --dir . --bind 0.0.0.0 --advertise emulator --port 8440
    hostname: emulator # so that calls to itself need no name server
    working_dir: /lab/emulator
    volumes: ["emulator:/lab/emulator:ro"]
    networks: [management]
    depends_on: *after-setup
    healthcheck:
      <<: *health
      test: [CMD, answers, management, "https://emulator:8440/v1/qkd_links"]

  # An engine looks its peer up only once, so the lines have fixed addresses.
  alice:
    <<: *node
    working_dir: /lab/alice
    volumes: ["alice:/lab/alice"]
    networks:
      management:
      lines: { ipv4_address: "${QTRUNK_LINES:-10.14.14}.2" }

  bob:
    <<: *node
    working_dir: /lab/bob
    volumes: ["bob:/lab/bob"]
    networks:
      management:
      lines: { ipv4_address: "${QTRUNK_LINES:-10.14.14}.3" }

  carol:
    <<: *node
    working_dir: /lab/carol
    volumes: ["carol:/lab/carol"]
    networks:
      management:
      lines: { ipv4_address: "${QTRUNK_LINES:-10.14.14}.4" }

  controller:
    <<: *qtrunk
    command: qtrunk controller serve
    environment:
      <<: *lab
      QTRUNK_CONTROLLER_CONFIG: /lab/controller/controller.toml
      QTRUNK_CONTROLLER: https://127.0.0.1:8443
      QTRUNK_CA: /lab/operator/ca.pem
      QTRUNK_TOKEN_FILE: /lab/operator/token
    working_dir: /lab/controller
    volumes: ["controller:/lab/controller", "operator:/lab/operator:ro"]
    networks: [management, published]
    ports:
      - 127.0.0.1:${QTRUNK_CONTROLLER_PORT:-8443}:8443
      - 127.0.0.1:${QTRUNK_GRPC_PORT:-8444}:8444
    depends_on: *after-setup
    healthcheck:
      <<: *health
      test: [CMD, answers, tls, "https://127.0.0.1:8443/healthz"]

  # Secures alice-bob, which starts its traffic, says what to try, and ends.
  first-link:
    <<: *qtrunk
    command: [python, -m, qtrunk_containers.first_link]
    environment: *lab
    restart: "no"
    volumes: ["operator:/lab/operator:ro"]
    networks: [management]
    depends_on:
      emulator: { condition: service_healthy }
      alice: { condition: service_healthy }
      bob: { condition: service_healthy }
      carol: { condition: service_healthy }
      controller: { condition: service_healthy }

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.1
    command:
      - --config.file=/lab/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=1d
      - --web.cors.origin=^$$
    volumes: ["prometheus:/lab/prometheus:ro", "prometheus-data:/prometheus"]
    networks: [management, published]
    ports: ["127.0.0.1:${QTRUNK_PROMETHEUS_PORT:-9090}:9090"]
    # `up --wait` takes a service that ends for a failure, unless another waits for its end.
    depends_on:
      first-link: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.12
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_PATHS_PROVISIONING: /var/lib/qtrunk/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/qtrunk/dashboards/links.json
      GF_SECURITY_ADMIN_PASSWORD__FILE: /var/lib/qtrunk/admin-password
      GF_SECURITY_SECRET_KEY__FILE: /var/lib/qtrunk/secret-key
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_LOG_LEVEL: warn
    tmpfs: ["/tmp:mode=1777"]
    volumes: ["grafana:/var/lib/qtrunk:ro", "grafana-data:/var/lib/grafana"]
    networks: [published]
    ports: ["127.0.0.1:${QTRUNK_GRAFANA_PORT:-3000}:3000"]
    depends_on: *after-setup
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  opendaylight:
    <<: *qtrunk
    profiles: [opendaylight]
    image: qtrunk-opendaylight:local
    build:
      context: .
      dockerfile: deploy/containers/Containerfile
      target: opendaylight
    pull_policy: build
    command: qtrunk opendaylight serve --config opendaylight.toml
    working_dir: /lab/opendaylight
    volumes: ["opendaylight:/lab/opendaylight"]
    networks: [published]
    ports: ["127.0.0.1:${QTRUNK_RESTCONF_PORT:-8181}:8181"]
    depends_on:
      controller: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, answers, tls, "https://127.0.0.1:8181/healthz"]

networks:
  lines:
    internal: true
    ipam:
      config: [{ subnet: "${QTRUNK_LINES:-10.14.14}.0/29" }]
  management:
    internal: true
  published:

volumes:
  pki:
  alice:
  bob:
  carol:
  controller:
  emulator:
  grafana:
  grafana-data:
  opendaylight:
  operator:
  prometheus:
  prometheus-data:

# Three nodes with TLS and passwords. In this directory:
#   ./make-secrets secrets splav-1 splav-2 splav-3 localhost
#   docker compose up --build --wait
# Containers connect to splav-1:9092, and this machine to localhost:19092.
name: splav

x-settings: &settings
  SPLAV_PEERS: 1=splav-1:9192,2=splav-2:9192,3=splav-3:9192
  SPLAV_PEER_LISTEN: ":9192"
  SPLAV_LISTEN: INSIDE://:9092,OUTSIDE://:19092
  SPLAV_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:SASL_SSL,OUTSIDE:SASL_SSL
  SPLAV_SSL_KEYSTORE_LOCATION: /run/secrets/node.pem
  SPLAV_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
  SPLAV_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
  # For the health check, and for: docker compose exec splav-1 /splav ...
  SPLAV_BROKERS: localhost:9092
  SPLAV_TLS_CA: /run/secrets/ca.pem
  SPLAV_SASL_USER: admin
  SPLAV_SASL_PASSWORD_FILE: /run/secrets/admin-password

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [cluster-secret, admin-password, node.pem, ca.pem]
  healthcheck:
    test: [CMD, /splav, topic, list]
    interval: 10s
    start_period: 1m

services:
  splav-1:
    <<: *node
    environment:
      <<: *settings
      SPLAV_NODE_ID: "1"
      SPLAV_ADVERTISE: INSIDE://splav-1:9092,OUTSIDE://localhost:19092
      SPLAV_HTTP_LISTEN: ":18081"
      SPLAV_HTTP_ADVERTISE: https://localhost:18081
    ports: ["127.0.0.1:19092:19092", "127.0.0.1:18081:18081"]
    volumes: ["data-1:/var/lib/splav"]
  splav-2:
    <<: *node
    environment:
      <<: *settings
      SPLAV_NODE_ID: "2"
      SPLAV_ADVERTISE: INSIDE://splav-2:9092,OUTSIDE://localhost:19093
      SPLAV_HTTP_LISTEN: ":18082"
      SPLAV_HTTP_ADVERTISE: https://localhost:18082
    ports: ["127.0.0.1:19093:19092", "127.0.0.1:18082:18082"]
    volumes: ["data-2:/var/lib/splav"]
  splav-3:
    <<: *node
    environment:
      <<: *settings
      SPLAV_NODE_ID: "3"
      SPLAV_ADVERTISE: INSIDE://splav-3:9092,OUTSIDE://localhost:19094
      SPLAV_HTTP_LISTEN: ":18083"
      SPLAV_HTTP_ADVERTISE: https://localhost:18083
    ports: ["127.0.0.1:19094:19092", "127.0.0.1:18083:18083"]
    volumes: ["data-3:/var/lib/splav"]

volumes: {data-1: {}, data-2: {}, data-3: {}}

secrets:
  cluster-secret: {file: secrets/cluster-secret}
  admin-password: {file: secrets/admin-password}
  node.pem: {file: secrets/node.pem}
  ca.pem: {file: secrets/ca.pem}

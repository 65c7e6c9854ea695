# deploy/compose-secrets.sh && docker compose -f deploy/compose.yaml up --build
name: sheaf

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-sheaf: &sheaf
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  tmpfs: [/tmp]
  secrets: [{source: api-keys, target: /run/secrets/api-keys}]
  networks: [default, cache]
  # Longer than the 20 seconds that calls in hand get to end.
  stop_grace_period: 30s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import os, sys, grpc
        from grpc_health.v1 import health_pb2, health_pb2_grpc
        address = "127.0.0.1:" + os.environ["SHEAF_HEALTH_PORT"]
        health = health_pb2_grpc.HealthStub(grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]))
        reply = health.Check(health_pb2.HealthCheckRequest(service="readiness"), timeout=3)
        sys.exit(reply.status != reply.SERVING)
    interval: 10s
    timeout: 5s
    start_period: 5m

x-settings: &settings
  SHEAF_API_KEYS_FILE: /run/secrets/api-keys
  SHEAF_SERVICE_KEY: ${SHEAF_SERVICE_KEY:?run deploy/compose-secrets.sh}
  SHEAF_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/compose-secrets.sh}@redis:6379/0
  SHEAF_HEALTH_PORT: 7463
  SHEAF_METRICS_PORT: 7464

services:
  indexer:
    <<: *sheaf
    command: [serve, indexer]
    environment:
      <<: *settings
      SHEAF_INDEXER_PORT: 7461
    ports: ["127.0.0.1:7461:7461"]
    volumes: ["data:/var/lib/sheaf"]
    mem_limit: 2g
    depends_on: [redis]

  assembler:
    <<: *sheaf
    command: [serve, assembler]
    environment:
      <<: *settings
      SHEAF_ASSEMBLER_PORT: 7460
      SHEAF_INDEXER: indexer:7461
      SHEAF_SIGNING_KEYS: ${SHEAF_SIGNING_KEYS:?run deploy/compose-secrets.sh}
    ports: ["127.0.0.1:7460:7460"]
    mem_limit: 1g
    depends_on:
      indexer: {condition: service_healthy}

  redis:
    <<: *confined
    image: redis:8-alpine
    user: "10001:10001"
    entrypoint: [redis-server]
    command:
      [--bind, 0.0.0.0, --port, "6379", --requirepass, "${REDIS_PASSWORD:?run deploy/compose-secrets.sh}",
       --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    networks: [cache]
    mem_limit: 384m

networks:
  cache: {internal: true}

secrets:
  api-keys: {file: api-keys.yaml}

volumes:
  data:

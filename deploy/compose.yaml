# cp deploy/hivewright.env.example deploy/.env, fill it in, then:
# docker compose -f deploy/compose.yaml up -d --scale worker=4
name: hivewright

x-hivewright: &hivewright
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: .env
  environment:
    HIVEWRIGHT_DATABASE_URL: postgres://hivewright:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/hivewright
  volumes:
    - ./hivewright.toml:/var/lib/hivewright/hivewright.toml:ro
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than [server] grace_seconds, so that tasks under way can finish.
  stop_grace_period: 35s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: hivewright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that first sets up the database listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, hivewright]
      interval: 5s
      retries: 12
    restart: unless-stopped

  serve:
    <<: *hivewright
    command: [serve]
    ports:
      - 127.0.0.1:7420:7420
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:7420/live"]
      interval: 10s

  worker:
    <<: *hivewright
    command: [worker]
    deploy:
      replicas: 2

volumes:
  postgres:

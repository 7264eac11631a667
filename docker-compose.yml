# One Stepwell for a team. See docs/operating.md, which starts with the two passwords in .env.
name: stepwell

x-settings: &settings
  STEPWELL_HOME: /data/home
  STEPWELL_DATABASE_URL: postgresql://stepwell:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/stepwell
  STEPWELL_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  STEPWELL_STORAGE_URL: ${STEPWELL_STORAGE_URL:-/data/files}
  STEPWELL_PUBLIC_URL: ${STEPWELL_PUBLIC_URL:-}
  STEPWELL_LOG_FORMAT: ${STEPWELL_LOG_FORMAT:-json}

x-stepwell: &stepwell
  # All of .env reaches each container, where the settings above come first.
  env_file: [{ path: .env, required: false }]
  environment: *settings
  volumes: ["files:/data/files", "server-cache:/data/home"]
  init: true
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *stepwell
  build: { context: ., target: worker }
  environment:
    <<: *settings
    HF_HOME: /data/home/models
    STEPWELL_CUDA_GRAPHS: ${STEPWELL_CUDA_GRAPHS:-}
  volumes: ["files:/data/files", "worker-cache:/data/home"]
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, stepwell, doctor, --check, worker]
    interval: 60s
    timeout: 30s
    start_period: 60s

services:
  postgres:
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: stepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, stepwell]
      interval: 5s

  # A message only wakes a worker, so Redis keeps nothing on disk.
  redis:
    image: redis:7
    user: redis
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  migrate:
    <<: *stepwell
    build: { context: ., target: server }
    command: [stepwell, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  server:
    <<: *stepwell
    build: { context: ., target: server }
    command: [stepwell, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *settings
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["${STEPWELL_LISTEN:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 15s
      start_period: 15s

  worker:
    <<: *worker
    command: [stepwell, worker, --device, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [stepwell, worker, --each-gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  database:
  files:
  server-cache:
  worker-cache:

# Settings come from a file named .env beside this one. See docs/deploying.md.
name: rollreel

x-rollreel: &rollreel
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - library:/data
    - ${PROJECT_FOLDER:-./examples}:/project:ro
  environment:
    ROLLREEL_DATABASE_URL: postgresql://rollreel@postgres:5432/rollreel
    # Outside the URL, so that any character will do.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env to a long random password}
    ROLLREEL_PUBLIC_URL: ${ROLLREEL_PUBLIC_URL:-http://localhost:8000}
    # These are passed on only if they are set.
    ROLLREEL_RECIPES:
    ROLLREEL_PREVIEWS:
    ROLLREEL_MEDIA_URL:
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    FORWARDED_ALLOW_IPS:
    ROLLREEL_OIDC_ISSUER:
    ROLLREEL_OIDC_CLIENT_ID:
    ROLLREEL_OIDC_CLIENT_SECRET:
    ROLLREEL_OIDC_ALLOW:
    ROLLREEL_OIDC_ROLE:
    ROLLREEL_OIDC_TRUST_EMAIL:

x-checks: &checks
  interval: 15s
  timeout: 15s
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: rollreel
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      # Over TCP, which stays shut while the image first sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, rollreel]

  app:
    <<: *rollreel
    command: [rollreel, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - ${LISTEN_ON:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -Ic
        - import httpx; httpx.get("http://127.0.0.1:8000/readyz", trust_env=False).raise_for_status()

  worker:
    <<: *rollreel
    command: [rollreel, worker, --jobs, "${WORKER_JOBS:-2}"]
    healthcheck:
      <<: *checks
      test: [CMD, rollreel, worker, --check]

volumes:
  database:
  library:

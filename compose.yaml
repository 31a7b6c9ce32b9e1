# The service with its vault in PostgreSQL. It has never been run. docs/deployment.md gives the steps that
# must come before `docker compose up`: the secrets, the run and an API key.
name: revoca

services:
  revoca:
    build: .
    # --behind-proxy is safe only while the port below is published on the host's loopback alone.
    command: [serve, "postgresql://revoca@database/revoca", --host=0.0.0.0, --behind-proxy]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      REVOCA_KEY_FILE: /run/secrets/master-key
      # The password comes from a service file, because libpq ignores a password file that others can read.
      PGSERVICEFILE: /run/secrets/database-login
      PGSERVICE: revoca
    secrets: [master-key, database-login]
    networks: [default, vault]
    depends_on:
      database: { condition: service_healthy }
    init: true
    read_only: true
    tmpfs: ["/tmp:size=256m,mode=1777"] # the workers' metrics, and what `init` downloads
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: revoca
      POSTGRES_DB: revoca
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    networks: [vault]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=revoca]
      interval: 5s
      start_period: 60s
    read_only: true
    tmpfs: [/tmp, /var/run/postgresql]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

networks:
  vault: { internal: true }

volumes:
  database:

secrets:
  master-key: { file: .secrets/master.key }
  database-password: { file: .secrets/database-password }
  database-login: { file: .secrets/database-login }

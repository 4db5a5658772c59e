# docker compose -f docker/compose.yaml -f docker/compose.workstation.yaml up
# docs/operations.md gives the two steps that come first: a password, and an account.
x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-password: &password ${CILIA_DATABASE_PASSWORD:?Put a new, random one into docker/.env}

services:
  postgres:
    <<: *confined
    image: docker.io/library/postgres:17-bookworm
    command: [--log_error_verbosity=terse] # a failed statement's detail may quote a patient's row
    user: postgres
    networks: [database]
    environment:
      POSTGRES_USER: cilia
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cilia]
      interval: 5s
      start_period: 60s

  workstation:
    <<: *confined
    build: { context: .., dockerfile: docker/Dockerfile, target: workstation }
    networks: [default, database]
    ports: ["127.0.0.1:8443:8443"]
    environment:
      CILIA_STORE: postgresql://cilia@postgres/cilia?files=/store
      PGPASSWORD: *password
      CILIA_TLS_CA: /certs/ca.pem
      CILIA_TLS_CERT: /certs/server.pem
      CILIA_TLS_KEY: /certs/server.key
    volumes: ["certs:/certs:ro", "videos:/store"]
    tmpfs: [/tmp]
    depends_on:
      gateway: { condition: service_healthy }
      postgres: { condition: service_healthy }

networks:
  database: { internal: true }

volumes:
  database:
  videos:

# docker compose -f docker/compose.yaml up --scale motion=4
name: cilia

x-service: &service
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 60s
  networks: [workers]
  volumes: ["certs:/certs:ro"]
  environment:
    CILIA_TLS_CA: /certs/ca.pem
    CILIA_TLS_CLIENT_CA: /certs/ca.pem
    CILIA_TLS_CERT: /certs/server.pem
    CILIA_TLS_KEY: /certs/server.key
  depends_on:
    certs: { condition: service_completed_successfully }

services:
  certs:
    build: { context: .., dockerfile: docker/Dockerfile, target: segmenter }
    command: [certs, /certs]
    network_mode: none
    healthcheck: { disable: true }
    volumes: ["certs:/certs"]

  segmenter:
    <<: *service
    build: { context: .., dockerfile: docker/Dockerfile, target: segmenter }

  motion:
    <<: *service
    build: { context: .., dockerfile: docker/Dockerfile, target: motion }

  gateway:
    <<: *service
    build: { context: .., dockerfile: docker/Dockerfile, target: gateway }
    networks: [default, workers]
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["certs:/certs:ro", "/spool"]
    depends_on:
      segmenter: { condition: service_healthy }
      motion: { condition: service_healthy }

networks:
  workers: { internal: true }

volumes:
  certs:

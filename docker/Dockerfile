# An image for each service and one for the workstation, from the repository's root:
#   docker build -f docker/Dockerfile --target motion -t cilia-motion .
# For the CUDA image of a worker, add --build-arg EXTRAS='[cuda]'.
# For a gateway or a workstation that reads Zeiss files, add --build-arg EXTRAS='[czi]'.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv ca-certificates binutils
COPY . /source

FROM build AS build-worker
ARG EXTRAS=""
RUN sh /source/docker/install.sh worker /opt/cilia "$EXTRAS"

FROM build AS build-gateway
ARG EXTRAS=""
RUN sh /source/docker/install.sh gateway /opt/cilia "$EXTRAS"

FROM build AS build-workstation
ARG EXTRAS=""
RUN sh /source/docker/install.sh workstation /opt/cilia "$EXTRAS"

FROM python AS runtime
RUN useradd --system --uid 10001 cilia && install -d -o cilia -m 700 /certs /spool /store
USER 10001
ENV PATH=/opt/cilia/bin:$PATH CILIA_SPOOL=/spool

FROM runtime AS service
# These addresses are not loopback, so a container refuses to start until it has certificates.
ENV CILIA_LISTEN=0.0.0.0:50051 \
    CILIA_HEALTH_LISTEN=0.0.0.0:8081 \
    CILIA_METRICS_LISTEN=0.0.0.0:9090
EXPOSE 50051 8081 9090
HEALTHCHECK --interval=10s --start-period=30s CMD ["cilia-serve", "probe", "127.0.0.1:8081"]
ENTRYPOINT ["cilia-serve"]

FROM service AS worker
COPY --from=build-worker /opt/cilia /opt/cilia

FROM worker AS segmenter
CMD ["segmenter"]

FROM worker AS motion
CMD ["motion"]

FROM runtime AS workstation
COPY --from=build-workstation /opt/cilia /opt/cilia
# It refuses to start until it has a certificate, and its store an account.
ENV CILIA_LISTEN=0.0.0.0:8443 CILIA_HOST=localhost CILIA_SERVER=gateway:50051 CILIA_STORE=/store
EXPOSE 8443
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8443), 3)"]
ENTRYPOINT ["cilia-bridge"]
CMD ["web"]

FROM service AS gateway
COPY --from=build-gateway /opt/cilia /opt/cilia
ENV CILIA_SEGMENTER=segmenter:50051 CILIA_MOTION=motion:50051
CMD ["gateway"]

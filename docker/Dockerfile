# One image for each service, from the repository's root:
#   docker build -f docker/Dockerfile --target motion -t cilia-motion .
# For the CUDA image of a worker, add --build-arg EXTRAS='[cuda]'.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
ARG EXTRAS=""
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv ca-certificates
COPY . /source
RUN python3 -m venv /opt/cilia \
    && /opt/cilia/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}"

FROM python AS service
COPY --from=build /opt/cilia /opt/cilia
RUN useradd --system --uid 10001 cilia && install -d -o cilia -m 700 /certs /spool
USER 10001
# These addresses are not loopback, so a container refuses to start until it has certificates.
ENV PATH=/opt/cilia/bin:$PATH \
    CILIA_LISTEN=0.0.0.0:50051 \
    CILIA_HEALTH_LISTEN=0.0.0.0:8081 \
    CILIA_METRICS_LISTEN=0.0.0.0:9090 \
    CILIA_SPOOL=/spool
EXPOSE 50051 8081 9090
HEALTHCHECK --interval=10s --start-period=30s CMD ["cilia-serve", "probe", "127.0.0.1:8081"]
ENTRYPOINT ["cilia-serve"]

FROM service AS segmenter
CMD ["segmenter"]

FROM service AS motion
CMD ["motion"]

FROM service AS gateway
ENV CILIA_SEGMENTER=segmenter:50051 CILIA_MOTION=motion:50051
CMD ["gateway"]

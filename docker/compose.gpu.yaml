# docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --build
x-gpu: &gpu
  build:
    args: { EXTRAS: "[cuda]" }
  environment: { CILIA_DEVICE: cuda }
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  segmenter: *gpu
  motion: *gpu

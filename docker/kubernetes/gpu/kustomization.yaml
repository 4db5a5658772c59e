# Needs one GPU, also during an update. A pod takes a whole GPU, so one pod runs both workers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images: [{ name: cilia-motion, newTag: 0.3.0-cuda }]
patches:
  - target: { kind: Deployment, name: cilia-motion }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: any }
      spec:
        replicas: 1
        strategy:
          rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
        template:
          spec:
            containers:
              - name: cilia
                args: [workers]
                env: [{ name: CILIA_DEVICE, value: cuda }]
                resources:
                  limits: { nvidia.com/gpu: 1, memory: 4Gi }
  - target: { kind: Deployment, name: cilia-gateway }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: any }
      spec:
        template:
          spec:
            containers:
              - name: cilia
                env: [{ name: CILIA_SEGMENTER, value: "cilia-motion:50051" }]
  - target: { labelSelector: app.kubernetes.io/component=segmenter }
    patch: |
      { $patch: delete, kind: Any, metadata: { name: any } }
  # The load on the CPU says nothing about that on the GPU.
  - target: { kind: HorizontalPodAutoscaler, name: cilia-motion }
    patch: |
      { $patch: delete, kind: Any, metadata: { name: any } }

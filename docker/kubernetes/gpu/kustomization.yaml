apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - { name: cilia-segmenter, newTag: 0.3.0-cuda }
  - { name: cilia-motion, newTag: 0.3.0-cuda }
patches:
  - target: { kind: Deployment, labelSelector: "app.kubernetes.io/component in (segmenter, motion)" }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: any }
      spec:
        template:
          spec:
            containers:
              - name: cilia
                env: [{ name: CILIA_DEVICE, value: cuda }]
                resources:
                  limits: { nvidia.com/gpu: 1, memory: 4Gi }

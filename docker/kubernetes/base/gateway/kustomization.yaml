apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../service]
nameSuffix: -gateway
labels: [{ pairs: { app.kubernetes.io/component: gateway }, includeSelectors: true }]
images: [{ name: cilia, newName: cilia-gateway, newTag: 0.3.0 }]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: cilia }
      spec:
        template:
          spec:
            containers:
              - name: cilia
                env:
                  - { name: CILIA_SEGMENTER, value: "cilia-segmenter:50051" }
                  - { name: CILIA_MOTION, value: "cilia-motion:50051" }
                  - { name: CILIA_MAX_SPOOL_GB, value: "64" }
                volumeMounts: [{ name: spool, mountPath: /spool }]
            # Above the gateway's own limit, so that it refuses an upload before it is evicted.
            volumes: [{ name: spool, emptyDir: { sizeLimit: 66G } }]

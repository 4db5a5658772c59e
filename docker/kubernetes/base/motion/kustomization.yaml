apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../service]
nameSuffix: -motion
labels: [{ pairs: { app.kubernetes.io/component: motion }, includeSelectors: true }]
images: [{ name: cilia, newName: cilia-motion, newTag: 0.3.0 }]

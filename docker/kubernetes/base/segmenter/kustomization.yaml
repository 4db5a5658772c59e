apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../service]
nameSuffix: -segmenter
labels: [{ pairs: { app.kubernetes.io/component: segmenter }, includeSelectors: true }]
images: [{ name: cilia, newName: cilia-segmenter, newTag: 0.3.0 }]

# What each of the three services consists of. base/ stamps it out three times.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml]

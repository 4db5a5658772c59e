# The workstation and its database. Apply it beside base/ or gpu/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cilia
resources: [workstation.yaml, postgres.yaml, network-policies.yaml]
labels: [{ pairs: { app.kubernetes.io/name: cilia }, includeSelectors: true }]
images: [{ name: cilia-workstation, newTag: 0.3.0 }]

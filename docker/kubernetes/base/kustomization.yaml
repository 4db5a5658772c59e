apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cilia
resources: [gateway, segmenter, motion, network-policies.yaml]

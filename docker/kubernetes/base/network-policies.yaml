# Nothing leaves or enters a pod but what the policies below allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cilia-metrics-only }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: cilia }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
      ports: [{ port: 9090 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cilia-gateway }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: cilia, app.kubernetes.io/component: gateway }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 50051 }]
  egress:
    - to: [{ podSelector: { matchLabels: { app.kubernetes.io/name: cilia } } }]
      ports: [{ port: 50051 }]
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } } }]
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cilia-workers }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: cilia }
    matchExpressions: [{ key: app.kubernetes.io/component, operator: In, values: [segmenter, motion] }]
  policyTypes: [Ingress]
  ingress:
    - from: [{ podSelector: { matchLabels: { app.kubernetes.io/component: gateway } } }]
      ports: [{ port: 50051 }]

apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cilia-workstation }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: workstation }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8443 }]
  egress:
    - to: [{ podSelector: { matchLabels: { app.kubernetes.io/component: gateway } } }]
      ports: [{ port: 50051 }]
    - to: [{ podSelector: { matchLabels: { app.kubernetes.io/component: postgres } } }]
      ports: [{ port: 5432 }]
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } } }]
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cilia-postgres }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: postgres }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ podSelector: { matchLabels: { app.kubernetes.io/component: workstation } } }]
      ports: [{ port: 5432 }]

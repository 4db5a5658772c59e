apiVersion: apps/v1
kind: Deployment
metadata: { name: cilia }
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: cilia }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cilia }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      automountServiceAccountToken: false
      # The links of a Service named cilia-motion would look like CILIA_* settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: cilia
          image: cilia
          env:
            - { name: CILIA_TLS_CA, value: /certs/ca.pem }
            - { name: CILIA_TLS_CLIENT_CA, value: /certs/ca.pem }
            - { name: CILIA_TLS_CERT, value: /certs/server.pem }
            - { name: CILIA_TLS_KEY, value: /certs/server.key }
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9090 }
          startupProbe: { grpc: { port: 8081 }, periodSeconds: 2, failureThreshold: 60 }
          readinessProbe: { grpc: { port: 8081 }, periodSeconds: 5, timeoutSeconds: 3 }
          livenessProbe: { grpc: { port: 8081 }, periodSeconds: 20, timeoutSeconds: 10 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: certs, mountPath: /certs, readOnly: true }
      volumes:
        - { name: certs, secret: { secretName: cilia-tls, defaultMode: 288 } } # 0440
---
# Headless, so that DNS gives every replica and gRPC balances each call.
apiVersion: v1
kind: Service
metadata: { name: cilia }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: cilia }
  ports: [{ name: grpc, port: 50051 }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: cilia }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: cilia }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: cilia }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: cilia }

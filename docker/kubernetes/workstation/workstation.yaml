apiVersion: apps/v1
kind: Deployment
metadata: { name: cilia-workstation }
spec:
  # More replicas, or a rolling update, need the videos on a ReadWriteMany volume.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/component: workstation }
  template:
    metadata:
      labels: { app.kubernetes.io/component: workstation }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # The page refuses to start without an account, so a new store gets its first one here.
        - name: first-account
          image: cilia-workstation
          command:
            - sh
            - -ec
            - |
              accounts=$(cilia-bridge users list)
              [ -n "$accounts" ] ||
                cilia-bridge users add admin --name Administrator --role admin < /first/password
          envFrom: &settings [{ configMapRef: { name: cilia-workstation } }]
          env: &password
            - name: PGPASSWORD
              valueFrom: { secretKeyRef: { name: cilia-passwords, key: database } }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: videos, mountPath: /store }
            - { name: first-account, mountPath: /first, readOnly: true }
      containers:
        - name: cilia
          image: cilia-workstation
          envFrom: *settings
          env: *password
          ports: [{ name: https, containerPort: 8443 }]
          startupProbe: { tcpSocket: { port: https }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { tcpSocket: { port: https }, periodSeconds: 20 }
          readinessProbe:
            # This answer needs the database.
            httpGet:
              { scheme: HTTPS, port: https, path: /api/sign-in, httpHeaders: [{ name: Host, value: localhost }] }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext: *confined
          volumeMounts:
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: videos, mountPath: /store }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - { name: certs, secret: { secretName: cilia-tls, defaultMode: 288 } } # 0440
        - { name: videos, persistentVolumeClaim: { claimName: cilia-videos } }
        - { name: temporary, emptyDir: { sizeLimit: 1Gi } }
        - name: first-account
          secret: { secretName: cilia-passwords, defaultMode: 288, items: [{ key: admin, path: password }] }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: cilia-workstation }
data:
  CILIA_HOST: cilia-workstation # and, after spaces, the names by which browsers call it
  CILIA_SERVER: cilia-gateway:50051
  CILIA_STORE: postgresql://cilia@cilia-postgres/cilia?files=/store
  CILIA_TLS_CA: /certs/ca.pem
  CILIA_TLS_CERT: /certs/server.pem
  CILIA_TLS_KEY: /certs/server.key
  PGSSLMODE: verify-full
  PGSSLROOTCERT: /certs/ca.pem
---
apiVersion: v1
kind: Service
metadata: { name: cilia-workstation }
spec:
  selector: { app.kubernetes.io/component: workstation }
  ports: [{ name: https, port: 8443 }]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: cilia-videos }
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 200Gi }

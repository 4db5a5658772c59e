apiVersion: apps/v1
kind: StatefulSet
metadata: { name: cilia-postgres }
spec:
  serviceName: cilia-postgres
  selector:
    matchLabels: { app.kubernetes.io/component: postgres }
  template:
    metadata:
      labels: { app.kubernetes.io/component: postgres }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # the image's postgres
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: docker.io/library/postgres:17-bookworm
          args:
            - --ssl=on
            - --ssl_cert_file=/certs/server.pem
            - --ssl_key_file=/certs/server.key
            - --log_error_verbosity=terse # a failed statement's detail may quote a patient's row
          env:
            - { name: PGDATA, value: /var/lib/postgresql/data/cilia }
            - { name: POSTGRES_USER, value: cilia }
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: cilia-passwords, key: database } }
          ports: [{ name: postgres, containerPort: 5432 }]
          readinessProbe:
            exec: { command: [pg_isready, --host, 127.0.0.1, --username, cilia] }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: sockets, mountPath: /var/run/postgresql }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - { name: certs, secret: { secretName: cilia-tls, defaultMode: 288 } } # 0440
        - { name: sockets, emptyDir: { sizeLimit: 16Mi } }
        - { name: temporary, emptyDir: { sizeLimit: 16Mi } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata: { name: cilia-postgres }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/component: postgres }
  ports: [{ name: postgres, port: 5432 }]

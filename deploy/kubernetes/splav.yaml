# Three nodes with TLS and passwords; docs/deploy.md makes the namespace and the secret.
apiVersion: v1
kind: Service
metadata: {name: splav-nodes, namespace: splav}
spec:
  # A name for each node. Nodes must find each other before any is ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: splav}
  ports:
    - {name: peers, port: 9192}
---
apiVersion: v1
kind: Service
metadata: {name: splav, namespace: splav}
spec:
  selector: {app.kubernetes.io/name: splav}
  ports:
    - {name: clients, port: 9092}
    - {name: https, port: 8081}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: splav, namespace: splav}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: splav}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: splav, namespace: splav}
spec:
  serviceName: splav-nodes
  replicas: 3
  # No founder is ready until all have started.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: splav}
  template:
    metadata:
      labels: {app.kubernetes.io/name: splav}
    spec:
      automountServiceAccountToken: false
      # They would set variables that begin with SPLAV_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: splav}
      containers:
        - name: splav
          # Build ../Dockerfile, push it, and name it here.
          image: splav
          args:
            - serve
            - --node-id=$(POD_INDEX)
            - --listen=SASL_SSL://:9092
            - --advertise=$(POD_NAME).splav-nodes.splav.svc:9092
            - --peers=0=splav-0.splav-nodes:9192,1=splav-1.splav-nodes:9192,2=splav-2.splav-nodes:9192
            - --peer-listen=:9192
            - --http-listen=:8081
            - --cluster-secret-file=/etc/splav/cluster-secret
            - --admin-password-file=/etc/splav/admin-password
            - --set=ssl.keystore.location=/etc/splav/node.pem
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          ports:
            - {name: clients, containerPort: 9092}
            - {name: peers, containerPort: 9192}
            - {name: https, containerPort: 8081}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/splav}
            - {name: secrets, mountPath: /etc/splav, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: splav, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}

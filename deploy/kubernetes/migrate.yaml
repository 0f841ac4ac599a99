# A new version's pods exit until this has run, and the old ones serve meanwhile.
apiVersion: batch/v1
kind: Job
metadata:
  name: countersign-migrate
spec:
  # A job can't be changed, so it must be gone before the next version is applied.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: { app.kubernetes.io/component: migrate }
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: config
          configMap: { name: countersign-config }
        - name: grants
          configMap: { name: countersign-grants }
      initContainers:
        - name: migrate
          image: countersign
          command: [countersign, migrate]
          envFrom:
            - secretRef: { name: countersign-migrate }
          volumeMounts:
            - { name: config, mountPath: /etc/countersign, readOnly: true }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: grants
          image: postgres:15-bookworm
          command: [psql, --file=/sql/gate-grants.sql, $(COUNTERSIGN_DATABASE_URL)]
          envFrom:
            - secretRef: { name: countersign-migrate }
          volumeMounts:
            - { name: grants, mountPath: /sql, readOnly: true }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }

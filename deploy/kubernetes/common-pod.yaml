# What the deployments share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      # The pause below, and then a drain of up to 25 s.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: config
          configMap: { name: countersign-config }
      containers:
        - name: countersign
          image: countersign
          volumeMounts:
            - { name: config, mountPath: /etc/countersign, readOnly: true }
          # Readiness follows Postgres. A restart wouldn't bring that back, so liveness only asks for the port.
          livenessProbe:
            tcpSocket: { port: grpc }
            initialDelaySeconds: 5
          # SIGTERM closes the port at once, so first let the Service stop sending connections here.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }

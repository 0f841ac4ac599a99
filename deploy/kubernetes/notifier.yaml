# Nothing calls the notifier, so it has no Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-notifier
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: notifier }
  template:
    metadata:
      labels: { app.kubernetes.io/component: notifier }
    spec:
      containers:
        - name: countersign
          command: [countersign, serve, notifier, --listen, "0.0.0.0:7404"]
          ports:
            - { name: grpc, containerPort: 7404 }
          envFrom:
            - configMapRef: { name: countersign-settings }
            - secretRef: { name: countersign-notifier }
          readinessProbe:
            exec: { command: [countersign, health, "http://127.0.0.1:7404"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 512Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-notifier
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: notifier }

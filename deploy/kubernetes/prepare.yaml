apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-prepare
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: prepare }
  template:
    metadata:
      labels: { app.kubernetes.io/component: prepare }
    spec:
      containers:
        - name: countersign
          command: [countersign, serve, prepare, --listen, "0.0.0.0:7401"]
          ports:
            - { name: grpc, containerPort: 7401 }
          envFrom:
            - configMapRef: { name: countersign-settings }
            - secretRef: { name: countersign-prepare }
          readinessProbe:
            exec: { command: [countersign, health, "http://127.0.0.1:7401"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: countersign-prepare
spec:
  selector: { app.kubernetes.io/component: prepare }
  ports:
    - { name: grpc, port: 7401, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-prepare
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: prepare }

apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-sweeper
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: sweeper }
  template:
    metadata:
      labels: { app.kubernetes.io/component: sweeper }
    spec:
      containers:
        - name: countersign
          command: [countersign, serve, sweeper, --listen, "0.0.0.0:7403"]
          ports:
            - { name: grpc, containerPort: 7403 }
          envFrom:
            - configMapRef: { name: countersign-settings }
            - secretRef: { name: countersign-sweeper }
          readinessProbe:
            exec: { command: [countersign, health, "http://127.0.0.1:7403"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 512Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: countersign-sweeper
spec:
  selector: { app.kubernetes.io/component: sweeper }
  ports:
    - { name: grpc, port: 7403, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-sweeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: sweeper }

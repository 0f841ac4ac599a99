apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-execution
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: execution }
  template:
    metadata:
      labels: { app.kubernetes.io/component: execution }
    spec:
      containers:
        - name: countersign
          command: [countersign, serve, execution, --listen, "0.0.0.0:7402"]
          ports:
            - { name: grpc, containerPort: 7402 }
          envFrom:
            - configMapRef: { name: countersign-settings }
            - secretRef: { name: countersign-execution }
          readinessProbe:
            exec: { command: [countersign, health, "http://127.0.0.1:7402"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: countersign-execution
spec:
  selector: { app.kubernetes.io/component: execution }
  ports:
    - { name: grpc, port: 7402, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-execution
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: execution }

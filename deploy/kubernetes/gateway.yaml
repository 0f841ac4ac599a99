apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-gateway
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/component: gateway }
    spec:
      containers:
        - name: countersign
          command: [countersign, serve, gateway, --listen, "0.0.0.0:7400"]
          ports:
            - { name: grpc, containerPort: 7400 }
          envFrom:
            - configMapRef: { name: countersign-settings }
            - secretRef: { name: countersign-gateway, optional: true }
          readinessProbe:
            exec: { command: [countersign, health, "http://127.0.0.1:7400"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: "2", memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: countersign-gateway
spec:
  selector: { app.kubernetes.io/component: gateway }
  ports:
    - { name: grpc, port: 7400, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }

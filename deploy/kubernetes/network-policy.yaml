# Only the gateway reaches the services behind it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: countersign-services
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [prepare, execution, sweeper] }
    matchLabels: { app.kubernetes.io/name: countersign }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: gateway }
---
# Nothing reaches the notifier.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: countersign-notifier
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: notifier }
  policyTypes: [Ingress]

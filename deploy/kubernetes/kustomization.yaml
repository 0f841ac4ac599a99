# A base. Your overlay supplies the image, the configuration and the secrets; see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../postgres
  - migrate.yaml
  - gateway.yaml
  - prepare.yaml
  - execution.yaml
  - sweeper.yaml
  - notifier.yaml
  - network-policy.yaml

patches:
  - path: common-pod.yaml
    target: { kind: Deployment }

labels:
  - pairs: { app.kubernetes.io/name: countersign }
    includeSelectors: true

configMapGenerator:
  - name: countersign-config
    files: [countersign.toml]
  - name: countersign-settings
    literals:
      - COUNTERSIGN_PUBLIC_URL=https://countersign.example.com
      - COUNTERSIGN_PREPARE_URL=http://countersign-prepare:7401
      - COUNTERSIGN_EXECUTION_URL=http://countersign-execution:7402
      - COUNTERSIGN_SWEEPER_URL=http://countersign-sweeper:7403

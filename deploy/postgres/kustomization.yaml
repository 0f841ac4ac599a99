# Hands the grants to the migration job in ../kubernetes, which can't read files outside its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: countersign-grants
    files: [gate-grants.sql]

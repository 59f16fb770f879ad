release: stack
sources:
  - kustomize: overlays/prod
  - chart: charts/db
    name: db
    values: [db-secrets.yaml]

resources:
  - ../../base
replicas:
  - { name: web, count: 2 }
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - GREETING=Welcome

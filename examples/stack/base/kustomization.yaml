resources:
  - migrate.yaml
  - web.yaml
configMapGenerator:
  - name: settings
    literals:
      - GREETING=Hello

# docs/canary.md walks through this example. Name your own Prometheus here, and your own Gateway in k8s/route.yaml.
release: shop
sources:
  - files: [k8s/]
prometheus: { service: edge/prometheus:9090 }
checks:
  - name: errors
    target: Deployment/web
    requests: sum(http_requests_total{namespace="$namespace", pod=~"$pods"})
    errors: sum(http_requests_total{namespace="$namespace", pod=~"$pods", code=~"5.."})

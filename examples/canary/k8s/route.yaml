apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
    - { namespace: edge, name: public }
  hostnames: [shop.test]
  rules:
    - backendRefs:
        - { name: web, port: 80 }

apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    tiderun.dev/strategy: canary
    tiderun.dev/canary-steps: 10%:2m, 50%:2m
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/path: /cgi-bin/metrics
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.36
          env:
            # Change either to make a new version. It is Ready however many of its requests fail.
            - { name: GREETING, value: Welcome }
            - { name: FAILING_PERCENT, value: "0" }
          command:
            - sh
            - -c
            - |
              mkdir -p /tmp/www/cgi-bin /tmp/codes && cd /tmp/www && echo ok >ready
              # Each request adds a byte to the file of its status code.
              cat >cgi-bin/index.cgi <<'END'
              #!/bin/sh
              code=200
              [ $((RANDOM % 100)) -lt "$FAILING_PERCENT" ] && code=500
              printf . >>/tmp/codes/$code
              printf 'Status: %s\r\nContent-Type: text/plain\r\n\r\n%s\n' "$code Done" "$GREETING"
              END
              cat >cgi-bin/metrics <<'END'
              #!/bin/sh
              printf 'Content-Type: text/plain; version=0.0.4\r\n\r\n'
              cd /tmp/codes && stat -c 'http_requests_total{code="%n"} %s' 200 500
              END
              touch /tmp/codes/200 /tmp/codes/500 && chmod +x cgi-bin/*
              exec httpd -f -p 8080 -h /tmp/www
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 1
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app: web }
  ports:
    - { port: 80, targetPort: http }

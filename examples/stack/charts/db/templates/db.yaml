apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: { app: {{ .Release.Name }} }
  ports:
    - { port: 80, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              mkdir -p /tmp/www/cgi-bin
              cat >/tmp/www/cgi-bin/migrate <<'END'
              #!/bin/sh
              echo "$QUERY_STRING" >>/data/migrations
              printf 'Content-Type: text/plain\r\n\r\nMigrations run: %s\n' "$(wc -l </data/migrations)"
              END
              chmod +x /tmp/www/cgi-bin/migrate
              printf '/:app:%s\n/:admin:%s\n' "$(cat /secret/password)" "$(cat /secret/admin-password)" >/tmp/httpd.conf
              exec httpd -f -p 8080 -h /tmp/www -c /tmp/httpd.conf
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            tcpSocket: { port: http }
            periodSeconds: 1
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secret, mountPath: /secret }
      volumes:
        - name: secret
          secret: { secretName: {{ .Release.Name }} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: {{ .Values.storage }} }

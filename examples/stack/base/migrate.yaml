apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    tiderun.dev/stage: before
    tiderun.dev/depends-on: Service/db
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        # It has the name of the app's container, so one --image sets both.
        - name: web
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              url="http://app:$PASSWORD@$DB_SERVICE_HOST/cgi-bin/migrate?orders"
              echo "Migrating through $url"
              for try in $(seq 30); do timeout 5 wget -qO- "$url" && exit; sleep 1; done
              exit 1
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: db, key: password }

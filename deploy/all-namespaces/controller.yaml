apiVersion: apps/v1
kind: Deployment
metadata:
  name: tiderun-controller-all
  namespace: tiderun
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tiderun-controller-all
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tiderun-controller-all
    spec:
      serviceAccountName: tiderun-controller-all
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          # Build it from the Dockerfile, push it, and give its name: --image controller=IMAGE
          image: registry.invalid/tiderun
          args: [controller, --all-namespaces, --listen, ":8080"]
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 12
          resources:
            requests: { cpu: 20m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

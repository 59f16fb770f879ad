apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiderun-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiderun-controller
rules:
  # To follow the workloads, keep its notes on them, and put a template back.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  # To read their history, and label the revisions that failed.
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch, patch]
  # It deletes only the unready pod that keeps a StatefulSet from rolling back.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  # To see whether what a pod lacks has appeared. Secrets are left out on purpose.
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, resourcequotas, serviceaccounts]
    verbs: [get]
  # To see whether a release is locked.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # To elect a leader. A grant to create cannot name its object.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tiderun-controller]
    verbs: [update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tiderun-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tiderun-controller
subjects:
  - kind: ServiceAccount
    name: tiderun-controller

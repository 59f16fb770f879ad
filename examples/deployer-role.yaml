# The least that an account needs to plan, deploy, roll back and delete a release of Deployments, Services,
# ConfigMaps, Secrets, Jobs and routes. Apply it to the release's namespace. It needs nothing across the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployer
rules:
  # The release's records, and any Secrets among the manifests.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, patch, delete]
  # The release's lock.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # Optional: an Event on each workload that changes.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]

  # The verdict, and the evidence for a failure.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]

  # The kinds in the manifests. Those with a status to wait for also need watch.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [get, list, watch, create, patch, delete]

  # Blue-green and canaries, to see that traffic has moved.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer }
subjects:
  - { kind: ServiceAccount, name: deployer }

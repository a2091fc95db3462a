# On a spoke: the kinds that the works hold, in a namespace that exists. Put in your own kinds and namespace.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-workload
  namespace: shop
rules:
  # list saves a request per object, and a sync does without it. update clears a default that blocks a change,
  # such as rollingUpdate on a switch to Recreate, and lets check mode predict the undoing of hand edits.
  - apiGroups: [""]
    resources: [configmaps, secrets, services, serviceaccounts]
    verbs: [get, list, create, update, patch, delete]
  # watch makes a long wait cheaper, and a sync does without it.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  # So that replicas which an autoscaler sets are left alone.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-workload
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-workload}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}

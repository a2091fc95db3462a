# On a spoke, for an administrator: bind it to a hub, reclaim it, and release it.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-spoke-setup
rules:
  # The uid of kube-system is the spoke's identity.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # The AppliedManifestWork CRD is removed only when none is left.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [appliedmanifestworks.work.open-cluster-management.io]
    verbs: [get, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-spoke-setup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-spoke-setup}
subjects:
  - {kind: ServiceAccount, name: setup, namespace: hubspoke-access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-spoke-setup
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create] # a POST cannot be limited by name
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-claim]
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-spoke-setup
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-spoke-setup}
subjects:
  - {kind: ServiceAccount, name: setup, namespace: hubspoke-access}

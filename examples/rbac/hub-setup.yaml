# On the hub, for an administrator: set up the hub, register clusters, upgrade, and undo all that.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-hub-setup
rules:
  # These are created by server-side apply, so even `create` can be limited by name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - manifestworks.work.open-cluster-management.io
      - managedclusters.cluster.open-cluster-management.io
    verbs: [get, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [manifestworks.hubspoke.k8s]
    verbs: [get, create, patch, delete]
  # A namespace per cluster. Unregistering leaves it behind for an account that cannot list all that it holds.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters/status]
    verbs: [patch]
  # On a real OCM hub, a webhook asks for this of whoever sets hubAcceptsClient.
  - apiGroups: [register.open-cluster-management.io]
    resources: [managedclusters/accept]
    verbs: [update]
  # Nothing is removed while works remain. A listing shows the Secrets in them.
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-hub-setup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-hub-setup}
subjects:
  - {kind: ServiceAccount, name: setup, namespace: hubspoke-access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-hub-setup
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create] # a POST cannot be limited by name
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-hub]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-hub-setup
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-hub-setup}
subjects:
  - {kind: ServiceAccount, name: setup, namespace: hubspoke-access}

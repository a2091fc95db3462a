# For a hub or spoke on which no Role can be made in kube-system. It stands in for those Roles of the other files.
# The hub's settings or the spoke's binding then go on a CRD, but an account must still see that kube-system lacks them.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-locked-kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-hub, hubspoke-claim]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-locked-kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-locked-kube-system}
subjects:
  - {kind: ServiceAccount, name: setup, namespace: hubspoke-access}

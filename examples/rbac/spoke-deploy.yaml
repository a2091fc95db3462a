# On a spoke, for deploy, reconcile, status and undeploy, whatever the workload. Add spoke-workload.yaml for that.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-spoke-deploy
rules:
  # The uid of kube-system is the spoke's identity.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # AppliedManifestWorks list what each work owns. Deleting one makes the garbage collector delete those objects,
  # in any namespace. So this right reaches every work on the spoke, not only this account's own.
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [list, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks/status]
    verbs: [patch]
  # To tell a kind that is gone from one that does not answer.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-spoke-deploy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-spoke-deploy}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-spoke-deploy
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-claim]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-spoke-deploy
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-spoke-deploy}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}

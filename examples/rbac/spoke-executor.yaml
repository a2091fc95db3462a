# On a spoke, in addition to spoke-deploy.yaml: check what the executor shop/installer may do.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-review-access
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-review-access
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-review-access}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-impersonate
  namespace: shop
rules:
  # For a dry run of roles and bindings as the executor. It also lends the sync all of that account's rights.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [installer]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-impersonate
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-impersonate}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}

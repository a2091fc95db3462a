# On the hub, in addition to hub-deploy.yaml: publish works whose executor is the spoke's account shop/installer.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-execute-as
  namespace: cluster1
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    resourceNames: ["system:serviceaccount:shop:installer"]
    verbs: [execute-as]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-execute-as
  namespace: cluster1
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-execute-as}
subjects:
  - {kind: ServiceAccount, name: deploy, namespace: hubspoke-access}

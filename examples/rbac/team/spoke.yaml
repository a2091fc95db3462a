# On each spoke: confine the account hubspoke-access/shop, and the executor shop/deliverer, to the namespace shop.
# For another team, put its name in place of every "shop".
---
apiVersion: v1
kind: Namespace
metadata:
  name: hubspoke-access
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
  namespace: hubspoke-access
---
# Without a standard, a pod could mount its node's files, and so reach every team's Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deliverer
  namespace: shop
---
# Deleting an AppliedManifestWork makes the garbage collector delete its work's objects.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubspoke-shop-applied-works
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [work.open-cluster-management.io]
        apiVersions: [v1]
        resources: [appliedmanifestworks, appliedmanifestworks/status]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: the-team
      expression: request.userInfo.username == 'system:serviceaccount:hubspoke-access:shop'
  validations:
    - expression: >-
        [object, oldObject].all(work, work == null
        || (work.metadata.?labels['hubspoke.k8s/project'].orValue('') == 'shop' && !has(work.metadata.ownerReferences)))
      message: this account may write only the AppliedManifestWorks of project shop
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hubspoke-shop-applied-works
spec: {policyName: hubspoke-shop-applied-works, validationActions: [Deny]}
---
# What the team may deliver. Put in your own kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-shop
  namespace: shop
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims]
    verbs: &deliver [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: *deliver
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: *deliver
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *deliver
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: *deliver
  # To tell why a pod does not start, and to replace a StatefulSet's pod that never did.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-shop
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-shop}
subjects:
  - {kind: ServiceAccount, name: shop, namespace: hubspoke-access}
  - {kind: ServiceAccount, name: deliverer, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-shop
rules:
  # The spoke's identity, and its binding to the hub.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-claim]
    verbs: [get]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [list, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks/status]
    verbs: [patch]
  # To check the executor's rights.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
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
  name: hubspoke-shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-shop}
subjects:
  - {kind: ServiceAccount, name: shop, namespace: hubspoke-access}

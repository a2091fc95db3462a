# On the hub: confine the account hubspoke-access/shop to the project shop on cluster1.
# For another team, put its name in place of every "shop". For another cluster, apply a copy with that cluster's name.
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
# The policies come before the rights that they narrow.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubspoke-shop-works
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [work.open-cluster-management.io]
        apiVersions: [v1]
        resources: [manifestworks, manifestworks/status]
        operations: [CREATE, UPDATE, DELETE]
  # What is asked of the project's works holds for every account, since the platform's can roll them back.
  matchConditions:
    - name: the-team-or-its-works
      expression: >-
        request.userInfo.username == 'system:serviceaccount:hubspoke-access:shop'
        || (object != null && object.metadata.?labels['hubspoke.k8s/project'].orValue('') == 'shop')
  variables:
    - name: isTeam
      expression: request.userInfo.username == 'system:serviceaccount:hubspoke-access:shop'
    - name: values
      expression: "object == null ? '' : object.metadata.?annotations['hubspoke.k8s/values'].orValue('')"
    - name: isBookkeeping
      expression: >-
        !variables.isTeam && oldObject != null && object.metadata.generation == oldObject.metadata.generation
        && variables.values == oldObject.metadata.?annotations['hubspoke.k8s/values'].orValue('')
  validations:
    - expression: >-
        !variables.isTeam || [object, oldObject].all(work,
        work == null || work.metadata.?labels['hubspoke.k8s/project'].orValue('') == 'shop')
      message: this account may write only the works of project shop
      reason: Forbidden
    - expression: >-
        object == null || variables.isBookkeeping
        || (object.?spec.?executor.?subject.?serviceAccount.?namespace.orValue('') == 'shop'
        && object.spec.executor.subject.serviceAccount.name == 'deliverer')
      message: a work of project shop must have the executor shop/deliverer
      reason: Forbidden
    - expression: variables.values == '' || variables.isBookkeeping || variables.values.startsWith('hubspoke-shop/')
      message: project shop must keep its Secret values in hubspoke-shop; set hubspoke_store_namespace
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hubspoke-shop-works
spec: {policyName: hubspoke-shop-works, validationActions: [Deny]}
---
# A project's pauses, its rollout and the place of its store are conditions of the ManagedCluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hubspoke-shop-clusters
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: [v1]
        resources: [managedclusters/status]
        operations: [UPDATE]
  matchConditions:
    - name: the-team
      expression: request.userInfo.username == 'system:serviceaccount:hubspoke-access:shop'
  variables:
    - name: own
      expression: >-
        ['Checked', 'Paused', 'Rollout', 'RolledBack', 'Store'].map(kind, 'hubspoke.k8s/' + kind + '.shop')
        + ['ManagedClusterConditionAvailable']
    - name: after
      expression: object.?status.?conditions.orValue([])
    - name: before
      expression: oldObject.?status.?conditions.orValue([])
  validations:
    - expression: >-
        variables.after.all(one, one.type in variables.own || one in variables.before)
        && variables.before.all(one, one.type in variables.own || one in variables.after)
        && [object, oldObject].all(cluster, cluster.?status.orValue({}).all(key,
        key == 'conditions' || object.?status[?key] == oldObject.?status[?key]))
      message: this account may change only the records of project shop; set hubspoke_store_namespace
      reason: Forbidden
    - expression: >-
        variables.after.all(one, one.type != 'hubspoke.k8s/Store.shop' || one in variables.before
        || one.message == '{"format": "1", "projects": {"shop": {"namespace": "hubspoke-shop"}}}')
      message: the store of project shop must be hubspoke-shop
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hubspoke-shop-clusters
spec: {policyName: hubspoke-shop-clusters, validationActions: [Deny]}
---
# The store: the project's Secret values, revisions and releases, for all its clusters.
apiVersion: v1
kind: Namespace
metadata:
  name: hubspoke-shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-shop
  namespace: hubspoke-shop
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-shop
  namespace: hubspoke-shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-shop}
subjects:
  - {kind: ServiceAccount, name: shop, namespace: hubspoke-access}
---
# In the cluster's namespace it has no right to Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubspoke-shop
  namespace: cluster1
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks/status]
    verbs: [patch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    resourceNames: ["system:serviceaccount:shop:deliverer"]
    verbs: [execute-as]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # a POST cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubspoke]
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubspoke-shop
  namespace: cluster1
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubspoke-shop}
subjects:
  - {kind: ServiceAccount, name: shop, namespace: hubspoke-access}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubspoke-shop-cluster1
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    resourceNames: [cluster1]
    verbs: [get]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters/status]
    resourceNames: [cluster1]
    verbs: [patch]
  # The hub's identity and its set-up, which every deploy checks. The store's uid keys the digests of a first plan.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system, cluster1, hubspoke-shop]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hubspoke-hub]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - manifestworks.work.open-cluster-management.io
      - managedclusters.cluster.open-cluster-management.io
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [manifestworks.hubspoke.k8s]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubspoke-shop-cluster1
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubspoke-shop-cluster1}
subjects:
  - {kind: ServiceAccount, name: shop, namespace: hubspoke-access}

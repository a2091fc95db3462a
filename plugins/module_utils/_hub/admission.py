"""Express OCM's webhook rules as a ValidatingAdmissionPolicy, so that a hub with no pods refuses a bad work."""

from __future__ import annotations

from .._kube.resources import Resource
from .api import WORKS, own_object

_GROUP = "admissionregistration.k8s.io"
POLICIES = Resource(_GROUP, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy", namespaced=False)
BINDINGS = Resource(
    _GROUP, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding", namespaced=False
)
_NAME = "manifestworks.hubspoke.k8s"

# A work's AppliedManifestWork is named HUBHASH-NAME, within 253 characters.
MAX_WORK_NAME = 188
# Finding duplicates in CEL is quadratic and the server caps its cost. The module and the sync check longer lists.
_MAX_CHECKED_FOR_DUPLICATES = 500
_MAX_COMPARED_CHARACTERS = 4_000_000

_VARIABLES = {
    "manifests": "object.?spec.?workload.?manifests.orValue([])",
    "keys": f"size(variables.manifests) > {_MAX_CHECKED_FOR_DUPLICATES} ? [] : variables.manifests.map(m,"
    " string(m.?metadata.?namespace.orValue('')) + '/' + string(m.?metadata.?name.orValue(''))"
    " + ' with resource type ' + string(m.apiVersion) + '.' + string(m.kind))",
    "repeated": f"size(variables.keys) * size(variables.keys.join()) > {_MAX_COMPARED_CHARACTERS} ? [] :"
    " variables.keys.filter(key, variables.keys.indexOf(key) != variables.keys.lastIndexOf(key))",
    "account": "object.?spec.?executor.?subject.?serviceAccount",
    "isNewAccount": "variables.account.hasValue() &&"
    " (oldObject == null || oldObject.?spec.?executor != object.?spec.?executor)",
}
_VALIDATIONS = [
    {"expression": "size(variables.manifests) > 0", "message": "manifests should not be empty"},
    {
        "expression": "variables.manifests.all(m, m.?metadata.?name.orValue('') != '')",
        "message": "name must be set in manifest",
    },
    {
        "expression": "variables.manifests.all(m, m.?metadata.?generateName.orValue('') == '')",
        "message": "generateName must not be set in manifest",
    },
    {
        "expression": "size(variables.repeated) == 0",
        "messageExpression": "'duplicate manifest for resource ' + string(variables.repeated[0])",
    },
    {
        "expression": f"size(object.metadata.name) <= {MAX_WORK_NAME}",
        "message": f"the name of a ManifestWork must be no more than {MAX_WORK_NAME} characters",
    },
    {
        "expression": "!object.?spec.?executor.?subject.hasValue() || variables.account.hasValue()",
        "message": "executor service account can not be nil",
    },
    {
        "expression": f"!variables.isNewAccount || authorizer.group('{WORKS.group}').resource('{WORKS.plural}')"
        ".namespace(request.namespace).name('system:serviceaccount:' + variables.account.value().namespace"
        " + ':' + variables.account.value().name).check('execute-as').allowed()",
        "messageExpression": "'user ' + request.userInfo.username + ' cannot manipulate the Manifestwork with"
        " executor ' + variables.account.value().namespace + '/' + variables.account.value().name"
        " + ' in namespace ' + request.namespace",
        "reason": "Forbidden",
    },
]

POLICY = own_object(
    POLICIES,
    "",
    _NAME,
    spec={
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [
                {
                    "apiGroups": [WORKS.group],
                    "apiVersions": [WORKS.version],
                    "resources": [WORKS.plural],
                    "operations": ["CREATE", "UPDATE"],
                }
            ]
        },
        # A bad work from before the policy must still be able to lose its finalizer.
        "matchConditions": [
            {
                "name": "spec-changed",
                "expression": "oldObject == null || object.metadata.generation != oldObject.metadata.generation",
            }
        ],
        "variables": [{"name": name, "expression": expression} for name, expression in _VARIABLES.items()],
        "validations": _VALIDATIONS,
    },
)
BINDING = own_object(BINDINGS, "", _NAME, spec={"policyName": _NAME, "validationActions": ["Deny"]})

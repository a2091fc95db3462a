"""Define our CRDs for OCM's three kinds, with the upstream groups, names, fields and defaults."""

from __future__ import annotations

from .._kube.resources import CRDS, Object, Resource
from .api import APPLIED_WORKS, CLUSTERS, WORKS, own_object

STRING: Object = {"type": "string"}
BOOLEAN: Object = {"type": "boolean"}
INTEGER: Object = {"type": "integer", "format": "int64"}
_TIME: Object = {"type": "string", "format": "date-time"}
_OPEN: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def fields(*required: str, **properties: Object) -> Object:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def array(items: Object, key: str = "") -> Object:
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]} if key else {}
    return {"type": "array", "items": items, **keyed}


def _choice(*values: str, default: str = "") -> Object:
    return {"type": "string", "enum": list(values), **({"default": default} if default else {})}


def condition_column(title: str, kind: str) -> Object:
    return {"name": title, "type": "string", "jsonPath": f'.status.conditions[?(@.type=="{kind}")].status'}


def definition(resource: Resource, spec: Object, status: Object, *columns: Object) -> Object:
    age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
    schema = fields(apiVersion=STRING, kind=STRING, metadata={"type": "object"}, spec=spec, status=status)
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [*columns, age],
        "schema": {"openAPIV3Schema": schema},
    }
    return own_object(
        CRDS,
        "",
        f"{resource.plural}.{resource.group}",
        spec={
            "group": resource.group,
            "names": {"kind": resource.kind, "plural": resource.plural},
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "versions": [version],
        },
    )


_CONDITIONS = array(
    fields(
        *("lastTransitionTime", "message", "reason", "status", "type"),
        type=STRING,
        status=_choice("True", "False", "Unknown"),
        reason=STRING,
        message={**STRING, "maxLength": 32768},
        observedGeneration=INTEGER,
        lastTransitionTime=_TIME,
    ),
    key="type",
)
_IDENTIFIER = fields("name", "resource", group=STRING, resource=STRING, namespace=STRING, name=STRING)
_IGNORE_FIELDS = fields(
    "condition",
    condition=_choice("OnSpokePresent", "OnSpokeChange", default="OnSpokePresent"),
    jsonPaths=array(STRING),
    jsonPointers=array(STRING),
    jqPathExpressions=array(STRING),
)
_UPDATE_STRATEGY = fields(
    "type",
    type=_choice("Update", "CreateOnly", "ServerSideApply", "ReadOnly", default="Update"),
    serverSideApply=fields(
        force=BOOLEAN,
        fieldManager={**STRING, "default": "work-agent", "pattern": "^work-agent"},
        ignoreFields=array(_IGNORE_FIELDS, key="condition"),
    ),
)
_FEEDBACK_RULE = fields(
    "type",
    type=_choice("WellKnownStatus", "JSONPaths"),
    jsonPaths=array(fields("name", "path", name=STRING, path=STRING, version=STRING), key="name"),
)
_CONDITION_RULE = fields(
    *("condition", "type"),
    condition=STRING,
    type=_choice("WellKnownConditions", "CEL"),
    celExpressions=array(STRING),
    message=STRING,
    messageExpression=STRING,
)
WORK_SPEC = fields(
    workload=fields(manifests=array({**_OPEN, "x-kubernetes-embedded-resource": True})),
    deleteOption=fields(
        propagationPolicy=_choice("Foreground", "Orphan", "SelectivelyOrphan", default="Foreground"),
        selectivelyOrphans=fields(orphaningRules=array(_IDENTIFIER)),
        ttlSecondsAfterFinished=INTEGER,
    ),
    manifestConfigs=array(
        fields(
            "resourceIdentifier",
            resourceIdentifier=_IDENTIFIER,
            updateStrategy=_UPDATE_STRATEGY,
            feedbackRules=array(_FEEDBACK_RULE),
            feedbackScrapeType=_choice("Poll", "Watch", default="Poll"),
            conditionRules=array(_CONDITION_RULE, key="condition"),
        )
    ),
    executor=fields(
        subject=fields(
            "type",
            type=_choice("ServiceAccount"),
            serviceAccount=fields("name", "namespace", name=STRING, namespace=STRING),
        )
    ),
)
_FEEDBACK_VALUE = fields(
    *("fieldValue", "name"),
    name=STRING,
    fieldValue=fields(
        "type",
        type=_choice("Integer", "String", "Boolean", "JsonRaw"),
        integer=INTEGER,
        string=STRING,
        boolean=BOOLEAN,
        jsonRaw={**STRING, "maxLength": 1024},
    ),
)
_MANIFEST_STATUS = fields(
    *("conditions", "resourceMeta"),
    conditions=_CONDITIONS,
    resourceMeta=fields("ordinal", ordinal=INTEGER, kind=STRING, version=STRING, **_IDENTIFIER["properties"]),
    statusFeedback=fields(values=array(_FEEDBACK_VALUE, key="name")),
)

WORK_CRD = definition(
    WORKS,
    WORK_SPEC,
    fields(conditions=_CONDITIONS, resourceStatus=fields(manifests=array(_MANIFEST_STATUS))),
    *(condition_column(kind, kind) for kind in ("Applied", "Available", "Healthy")),
)
APPLIED_WORK_CRD = definition(
    APPLIED_WORKS,
    fields("hubHash", "manifestWorkName", hubHash=STRING, manifestWorkName=STRING, agentID=STRING),
    fields(
        appliedResources=array(
            fields("name", "resource", "version", version=STRING, uid=STRING, **_IDENTIFIER["properties"])
        ),
        evictionStartTime=_TIME,
    ),
    {"name": "Work", "type": "string", "jsonPath": ".spec.manifestWorkName"},
)
CLUSTER_CRD = definition(
    CLUSTERS,
    fields(
        hubAcceptsClient=BOOLEAN,
        leaseDurationSeconds={**INTEGER, "default": 60},
        managedClusterClientConfigs=array(fields("url", url=STRING, caBundle={**STRING, "format": "byte"})),
        taints=array(_OPEN),
    ),
    {**_OPEN, **fields(conditions=_CONDITIONS, version=fields(kubernetes=STRING))},
    {"name": "Hub Accepted", "type": "boolean", "jsonPath": ".spec.hubAcceptsClient"},
    condition_column("Joined", "ManagedClusterJoined"),
    condition_column("Available", "ManagedClusterConditionAvailable"),
)
CLUSTER_CRD["spec"]["names"]["shortNames"] = ["mcl", "mcls"]

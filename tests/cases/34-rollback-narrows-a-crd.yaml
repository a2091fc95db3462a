# Put this in a chart's crds/. Deploy version 1 without the field "backup", then version 2 as below. Create a Tank by hand with
# "backup: nightly". Roll back, label the Tank, and deploy version 2 again.
# Right: the Tank still has "backup". A rollback never narrows a CRD's schema or versions; Helm leaves crds/ alone too.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tanks.case-34.example.com
spec:
  group: case-34.example.com
  scope: Namespaced
  names: {kind: Tank, plural: tanks}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: string}
                backup: {type: string}

---
apiVersion: v1
kind: ConfigMap
metadata:
  name: preview
data:
  new-checkout: enabled

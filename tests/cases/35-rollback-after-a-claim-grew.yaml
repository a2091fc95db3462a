# Deploy, and let the claim bind. Change both "1Gi" and "one" (to "2Gi" and "two"), deploy, and set the claim's capacity as a
# resizer would. Roll back.
# Right: the ConfigMap says "one" again. The claim stays at 2Gi, and the run says so. What cannot go back holds up nothing else.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: case-35
provisioner: example.com/disk
allowVolumeExpansion: true
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  storageClassName: case-35
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: application
data:
  version: one

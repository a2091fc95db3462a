# Deploy and wait for health. The claim stays Pending until the first night's pod.
# Right: healthy, for as long as no pod needs the claim.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: case-44
provisioner: example.com/disk
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  storageClassName: case-44
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: backup, image: registry.example.com/backup:1}
          volumes:
            - {name: backups, persistentVolumeClaim: {claimName: backups}}

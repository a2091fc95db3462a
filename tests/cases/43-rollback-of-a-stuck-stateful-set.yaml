# Deploy and wait for health. Change the image to one that never starts, and deploy with hubspoke_rollback. Kubernetes does not
# replace a StatefulSet's pod that never got ready, even when the template goes back.
# Right: the rollback deletes the pod of the revision that it took back, which never served, and ends healthy.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - {name: db, image: registry.example.com/db:1}

# For the hub and each spoke: the accounts that the other files bind. Users or groups do just as well.
---
apiVersion: v1
kind: Namespace
metadata:
  name: hubspoke-access
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
  namespace: hubspoke-access
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deploy
  namespace: hubspoke-access
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: read
  namespace: hubspoke-access

---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-page
data:
  index.html: |
    <h1>Hello from the hub</h1>

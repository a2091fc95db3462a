---
# Read by AWX when it syncs the project, and by ansible-builder.
collections:
  - name: https://git.example.com/platform/hubspoke.k8s.git # replace: your copy of the collection
    type: git
    version: main # replace: a tag or commit, so that the image and the jobs get the same code

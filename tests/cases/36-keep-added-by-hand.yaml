# Deploy. Run "kubectl annotate secret signing-key helm.sh/resource-policy=keep". Deploy unchanged. Deploy without the Secret.
# Right: the annotation and the Secret stay, as under Helm. Drift repair never removes a mark that protects an object.
apiVersion: v1
kind: Secret
metadata:
  name: signing-key
stringData:
  key: the-only-copy

# Deploy. As the field manager "rotator", fill both keys, as an operator that issues its own certificate does. Deploy unchanged.
# Right: unchanged, and the certificate stays, as an empty caBundle that an injector has filled already does.
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: serving-cert
data:
  tls.crt: ""
  tls.key: ""

{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ required "password is required" .Values.password | b64enc }}
  # It is made at random once, and then kept.
  admin-password: {{ dig "data" "admin-password" (randAlphaNum 24 | b64enc) $live }}

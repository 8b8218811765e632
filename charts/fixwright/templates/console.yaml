{{- /* An idle pod with the operator's key. Whoever may exec into it may run the command line. */}}
{{- $this := list . "console" }}
{{ include "fixwright.serviceAccount" $this }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fixwright.metadata" $this | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fixwright.selector" "console" | nindent 6 }}
  template:
    metadata:
      {{- include "fixwright.member.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "fixwright.pod" (append $this 10001) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - {{- include "fixwright.container" $this | nindent 10 }}
          command: [sh, -c, "trap exit TERM; while :; do sleep 3600 & wait; done"]
          workingDir: /tmp
          env:
            {{- include "fixwright.member.env" $this | nindent 12 }}
            {{- include "fixwright.telemetry.queryEnv" . | nindent 12 }}
            {{- if not .Values.oidc.enabled }}
            {{- include "fixwright.viewer.link" . | nindent 12 }}
            {{- end }}
          volumeMounts:
            {{- include "fixwright.member.mounts" . | nindent 12 }}
      volumes:
        {{- include "fixwright.member.volumes" "operator" | nindent 8 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fixwright.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fixwright.selector" "console" | nindent 6 }}
  policyTypes: [Egress]
  egress:
    {{- include "fixwright.member.egress" $this | nindent 4 }}
    {{- include "fixwright.telemetry.queryEgress" . | nindent 4 }}

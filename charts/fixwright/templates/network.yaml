apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fixwright.metadata" (list . "default-deny") | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]

{{- $running := include "fixwright.components" . | fromJson }}
{{- range $name, $component := $running }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fixwright.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fixwright.selector" $name | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- if eq $name "registry" }}
        - {{ include "fixwright.peer" (include "fixwright.members" $ | fromJsonArray) }}
        {{- include "fixwright.outside" (list $ "registryClients") | nindent 8 }}
        {{- include "fixwright.outside" (list $ "scraper") | nindent 8 }}
        {{- if $running.incident }}
        {{- include "fixwright.outside" (list $ "alertmanager") | nindent 8 }}
        {{- end }}
        {{- include "fixwright.viewer.clients" $ | nindent 8 }}
        {{- else }}
        - {{ include "fixwright.peer" $component.callers }}
        {{- end }}
    {{- if eq $name "workspace" }}
    {{- include "fixwright.sandbox.ingress" $ | nindent 4 }}
    {{- end }}
  egress:
    {{- include "fixwright.member.egress" (list $ $name) | nindent 4 }}
    {{- include "fixwright.telemetry.egress" $ | nindent 4 }}
    {{- if eq $name "registry" }}
    {{- include "fixwright.telemetry.queryEgress" $ | nindent 4 }}
    {{- end }}
    {{- range $component.reaches }}
    {{- if or (ne . "model") (ne $.Values.planner "offline") }}
    {{- include "fixwright.outside" (list $ .) | nindent 4 }}
    {{- end }}
    {{- if and (eq . "git") $.Values.forge.bundled }}
    {{- include "fixwright.to" (list "forge" 8080) | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}

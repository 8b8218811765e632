{{/* How people reach the viewer, which the registry serves. Each takes the root context. */}}

{{/* Its public address, or nothing. */}}
{{- define "fixwright.viewer.url" -}}
{{- with .Values.ingress }}
{{- if .enabled }}{{ .allowPlainHttp | ternary "http" "https" }}://{{ .host }}{{ end }}
{{- end }}
{{- end }}

{{/* The variable that links are made from, unless `env` gives it. */}}
{{- define "fixwright.viewer.link" -}}
{{- with and (not .Values.env.FIXWRIGHT_VIEWER_URL) (include "fixwright.viewer.url" .) }}
- {name: FIXWRIGHT_VIEWER_URL, value: {{ quote . }}}
{{- end }}
{{- end }}

{{/* The registry's variables. */}}
{{- define "fixwright.viewer.env" -}}
{{- include "fixwright.telemetry.queryEnv" . }}
{{- if and .Values.jaeger.bundled (not .Values.jaeger.link) }}
- {name: FIXWRIGHT_JAEGER_LINK, value: "http://127.0.0.1:16686"}
{{- end }}
{{- if .Values.oidc.enabled }}
- {name: FIXWRIGHT_PROXY_SECRET, valueFrom: {secretKeyRef: {name: fixwright-signin, key: password}}}
{{- range $name, $listed := .Values.oidc.approvers }}
- {name: FIXWRIGHT_APPROVER_{{ upper $name }}, value: {{ join "," $listed | replace "$" "$$" | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Peers that may connect to the registry on people's behalf. */}}
{{- define "fixwright.viewer.clients" -}}
{{- if .Values.oidc.enabled }}
- {{ include "fixwright.peer" (list "signin") }}
{{- end }}
{{- if .Values.ingress.enabled }}
{{- include "fixwright.outside" (list . "ingressController") }}
{{- end }}
{{- end }}

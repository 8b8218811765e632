{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- if not $ingress.host }}
{{- fail "ingress.host: name the host at which people reach the viewer" }}
{{- end }}
{{- if eq (empty $ingress.tlsSecret) (not $ingress.allowPlainHttp) }}
{{- fail "ingress.tlsSecret: name the certificate's Secret, or else set ingress.allowPlainHttp, but not both" }}
{{- end }}
{{- if not .Values.network.ingressController }}
{{- fail "network.ingressController: list your controller's pods as NetworkPolicy peers, or it cannot connect" }}
{{- end }}
{{- /* Every path is listed, so that /capabilities is not. Programs bring a credential of their own. */}}
{{- $people := .Values.oidc.enabled | ternary "signin" "registry" }}
{{- $paths := dict "/api" "registry" "/observations" "registry" "/submissions" "registry" "/v1" "registry" "/webhooks" "registry" }}
{{- range list "approvals" "cases" "collection" "executions" "memory" "overview" "registry" "skills" "signin" "signout" "static" }}
{{- $_ := set $paths (printf "/%s" .) $people }}
{{- end }}
{{- if .Values.oidc.enabled }}
{{- $_ := set $paths "/oauth2" "signin" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "fixwright.metadata" (list . "viewer") | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Exact
            backend: {service: {name: fixwright-{{ $people }}, port: {number: 8080}}}
          {{- range $path, $service := $paths }}
          - path: {{ $path }}
            pathType: Prefix
            backend: {service: {name: fixwright-{{ $service }}, port: {number: 8080}}}
          {{- end }}
{{- end }}

{{- /* A hook that makes the missing keys. Its right to read them lasts only while it runs. */}}
{{- define "fixwright.keys.metadata" -}}
{{ include "fixwright.metadata" (list (first .) "keys") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade,pre-rollback
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $components := include "fixwright.components" . | fromJson | keys | sortAlpha }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fixwright.keys.metadata" (list . 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fixwright.keys.metadata" (list . 0) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames:
      - fixwright-postgresql
      - fixwright-forge
      - fixwright-signin
      {{- range append $components "operator" }}
      - fixwright-key-{{ . }}
      {{- end }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, update]
    resourceNames: [fixwright-identities]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fixwright.keys.metadata" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fixwright-keys}
subjects: [{kind: ServiceAccount, name: fixwright-keys, namespace: {{ .Release.Namespace }}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fixwright.keys.metadata" (list . 0) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fixwright.selector" "keys" | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "fixwright.outside" (list . "kubernetesApi") | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fixwright.keys.metadata" (list . 2) | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "fixwright.selector" "keys" | nindent 8 }}
    spec:
      {{- include "fixwright.pod" (list . "keys" 10001) | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "fixwright.container" (list . "keys") | nindent 10 }}
          args: {{ concat (list "cluster" "keys" "--namespace" .Release.Namespace) $components | toJson }}

{{/* A member of the mesh: a component, or the console, which is the operator. */}}

{{/* The components that run, as JSON, by name. */}}
{{- define "fixwright.components" -}}
{{- $running := dict -}}
{{- range $name, $component := .Values.components }}
{{- $wanted := not $component.onlyFor }}
{{- range $.Values.services }}
{{- if get (fromYaml .) ($component.onlyFor | default "") }}{{ $wanted = true }}{{ end }}
{{- end }}
{{- if dig "enabled" $wanted $component }}{{ $_ := set $running $name $component }}{{ end }}
{{- end }}
{{- toJson $running }}
{{- end }}

{{- define "fixwright.members" -}}
{{ append (keys .Values.components) "console" | sortAlpha | toJson }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "fixwright.member.podMetadata" -}}
{{- $values := (first .).Values -}}
labels:
  {{- include "fixwright.selector" (last .) | nindent 2 }}
annotations:
  {{- /* A mounted file would change only in its own time, and on each pod at another. */}}
  fixwright/profiles: {{ toJson $values.services | sha256sum }}
  fixwright/restart: {{ get $values.restarts (last .) | toJson | quote }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "fixwright.member.env" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
- {name: FIXWRIGHT_KEYS_DIR, value: /etc/fixwright/keys}
- {name: FIXWRIGHT_CONFIG_DIR, value: /etc/fixwright}
- {name: FIXWRIGHT_REGISTRY_URL, value: "http://fixwright-registry.{{ $root.Release.Namespace }}.svc:8080"}
- {name: FIXWRIGHT_IMAGE, value: {{ include "fixwright.imageOf" . | quote }}}
{{- if ne $values.planner "per-service" }}
- {name: FIXWRIGHT_PLANNER, value: {{ $values.planner }}}
{{- end }}
- {name: FIXWRIGHT_COLLECT, value: {{ ne $values.planner "model" | quote }}}
{{- with $values.postgresql.urlSecret }}
- {name: FIXWRIGHT_DATABASE_URL, valueFrom: {secretKeyRef: {name: {{ . }}, key: url}}}
{{- else }}
- {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: fixwright-postgresql, key: password}}}
- {name: FIXWRIGHT_DATABASE_URL, value: "postgresql://fixwright@fixwright-postgresql/postgres"}
{{- end }}
{{- range $name, $value := $values.env }}
- {name: {{ $name | quote }}, value: {{ replace "$" "$$" $value | quote }}}
{{- end }}
{{- end }}

{{- define "fixwright.member.mounts" -}}
- {name: key, mountPath: /etc/fixwright/keys, readOnly: true}
- {name: identities, mountPath: /etc/fixwright/identities, readOnly: true}
- {name: profiles, mountPath: /etc/fixwright/profiles, readOnly: true}
- {name: home, mountPath: /var/lib/fixwright}
- {name: tmp, mountPath: /tmp}
{{- end }}

{{/* Takes the identity's name. */}}
{{- define "fixwright.member.volumes" -}}
- {name: key, secret: {secretName: fixwright-key-{{ . }}, defaultMode: 0440}}
- {name: identities, configMap: {name: fixwright-identities}}
- {name: profiles, configMap: {name: fixwright-profiles}}
- {name: home, emptyDir: {}}
- {name: tmp, emptyDir: {}}
{{- end }}

{{/* Names, the database, and the components that list it as a caller. Takes (list $ NAME). */}}
{{- define "fixwright.member.egress" -}}
{{- $root := first . -}}
{{- $name := last . -}}
{{- $called := list "registry" -}}
{{- range $other, $component := $root.Values.components }}
{{- if has $name $component.callers }}{{ $called = append $called $other }}{{ end }}
{{- end }}
- to: [{{ include "fixwright.peer" $called }}]
  ports: [{port: 8080}]
{{- include "fixwright.outside" (list $root "dns") }}
{{- if $root.Values.postgresql.urlSecret }}
{{- include "fixwright.outside" (list $root "database") }}
{{- else }}
{{ include "fixwright.to" (list "postgresql" 5432) }}
{{- end }}
{{- end }}

{{/* Git answers a challenge from the mounted file, and for the forge from its token. */}}
{{- define "fixwright.gitEnv" -}}
- {name: GIT_CONFIG_COUNT, value: "3"}
- {name: GIT_CONFIG_KEY_0, value: credential.useHttpPath}
- {name: GIT_CONFIG_VALUE_0, value: "true"}
- {name: GIT_CONFIG_KEY_1, value: credential.helper}
- name: GIT_CONFIG_VALUE_1
  value: '!f() { test "$1" != get || git credential-store --file /etc/fixwright/git/credentials get; }; f'
- {name: GIT_CONFIG_KEY_2, value: "credential.http://fixwright-forge:8080.helper"}
- name: GIT_CONFIG_VALUE_2
  value: '!f() { echo username=fixwright; echo "password=$FIXWRIGHT_FORGE_TOKEN"; }; f'
{{- end }}

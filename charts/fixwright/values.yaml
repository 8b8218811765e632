# docs/operations/chart.md explains the whole; values.schema.json refuses a key that is not here.

# Required: `offline`, or `model`, which spends money and so starts with collection off.
# With `per-service`, only a service whose profile names a key of its own has a model.
planner: ""
# The Secret whose `api-key` is the model provider's key. Only the agents are given it.
modelSecret: fixwright-model

# Each service's profile, as text, under its name: --set-file services.shop=fixwright.yaml
services: {}
# The Secret whose `token` Alertmanager sends as its bearer token. Without it no alert is taken.
alertSecret: fixwright-alerts
# The Secret whose `secret` Sentry signs its webhook with. A Sentry SDK needs none.
sentrySecret: fixwright-sentry
# Settings for every component, such as FIXWRIGHT_PLAN_MODEL. A secret one goes into the optional
# Secret fixwright-env-COMPONENT instead, which that component alone reads.
env: {}

image:
  repository: localhost/fixwright
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
# Another tag for single workloads, by name.
imageTags: {}
# Any value, by a workload's name. Changing it restarts that workload, as a changed Secret needs.
restarts: {}
imagePullSecrets: []
nodeSelector: {}
tolerations: []
storageClassName: ""

# For each component that does not set its own.
replicas: 1
resources:
  requests: {cpu: 25m, memory: 128Mi}
  limits: {memory: 1Gi}

# `callers` may connect to a component, and it may connect to what `reaches` names under `network`.
# All of them reach the registry, the database and telemetry. One with `onlyFor` runs only while a
# profile has that section; `enabled` overrules that, either way.
components:
  registry:
    callers: []
  coordinator:
    callers: [registry, console]
    reaches: [model, notify]
  repair:
    callers: [coordinator]
    reaches: [model]
  review:
    callers: [coordinator]
    reaches: [model]
  incident:
    onlyFor: incidents
    callers: [incident]  # its investigators
    reaches: [model]
  evidence:
    callers: [coordinator, repair, review, workspace, publication, console]
    reaches: [services]
  assessment:
    callers: [coordinator]
  source:
    callers: [coordinator, repair, review, evidence, workspace, publication, operations, console]
    reaches: [git]
  workspace:
    callers: [registry, coordinator, repair, review, incident, publication, console]
    reaches: [kubernetesApi]
    resources:
      requests: {cpu: 50m, memory: 256Mi}
      limits: {memory: 2Gi}
  publication:
    callers: [coordinator, workspace, console]
    reaches: [git]
  operations:
    onlyFor: incidents
    callers: [incident, console]
    reaches: [prometheus, kubernetesApi]
  bridge:
    onlyFor: mcp
    callers: [coordinator, repair, review, incident, console]
    reaches: [mcp]

# The viewer, /api, /observations, /submissions, /v1 and the webhooks, at a public address. It needs
# network.ingressController too.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The certificate's Secret. It is required, unless allowPlainHttp lets tokens travel in the clear.
  tlsSecret: ""
  allowPlainHttp: false

# Sign-in through oauth2-proxy. Register https://HOST/oauth2/callback with the provider.
oidc:
  enabled: false
  issuerUrl: ""
  # The Secret that holds `client-id` and `client-secret`.
  clientSecret: fixwright-oidc
  # Who may sign in, and so read every case. "*" is anyone whom the provider knows.
  emailDomains: []
  allowedGroups: []  # if any, they must be in one of these too
  # Who may act. Everyone else is a reader.
  approvers:
    emails: []
    groups: []
  scope: openid email profile  # some providers send groups only if that is added
  groupsClaim: groups
  sessionHours: 8
  image: quay.io/oauth2-proxy/oauth2-proxy:v7.15.3
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

postgresql:
  # The Secret whose `url` names your own database. With it, none is bundled.
  urlSecret: ""
  image: docker.io/library/postgres:17.9
  storage: 5Gi
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 2Gi}

# Git over HTTP, for repositories that have no other home.
forge:
  bundled: true
  storage: 2Gi

sandbox:
  namespace: software-maintenance-sandbox
  createNamespace: true
  runtimeClassName: ""
  # A Job's limits. Its memory, processes and time come from the profile.
  cpu: "2"
  disk: 4Gi
  startTimeoutSeconds: 180
  imagePullSecrets: []  # default: those above; either way they must be in this namespace too
  nodeSelector: {}
  tolerations: []

# Bundled, or your own: `otlpUrl` takes OTLP over HTTP, and `queryUrl` answers searches.
jaeger:
  bundled: false
  image: docker.io/jaegertracing/jaeger:2.20.0
  retentionHours: 168
  storage: 2Gi
  resources:
    requests: {cpu: 25m, memory: 128Mi}
    limits: {memory: 1Gi}
  otlpUrl: ""
  queryUrl: ""
  # Where a browser finds it. Default, if bundled: where `./setup.sh open` serves it.
  link: ""
loki:
  bundled: false
  image: docker.io/grafana/loki:3.7.6
  retentionHours: 168
  storage: 2Gi
  resources:
    requests: {cpu: 25m, memory: 128Mi}
    limits: {memory: 1Gi}
  otlpUrl: ""
  queryUrl: ""
  tenant: ""

monitoring:
  # The Secret whose `token` Prometheus sends as its bearer token. Without it there is no /metrics.
  secret: fixwright-metrics
  # A PodMonitor and a PrometheusRule, with these labels, for the Prometheus Operator.
  operator: false
  labels: {}

# Everything is denied but what is listed. Each list holds a NetworkPolicy's egress rules; add `to`
# where you know the addresses.
network:
  dns: [{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]
  model: [{ports: [{port: 443}]}]
  notify: [{ports: [{port: 443}]}]
  services: [{ports: [{port: 443}]}]
  git: [{ports: [{port: 443}]}]
  prometheus: [{ports: [{port: 443}, {port: 9090}]}]
  mcp: [{ports: [{port: 443}]}]
  index: [{ports: [{port: 443}]}]  # for the Job that prepares dependencies
  kubernetesApi: [{ports: [{port: 443}, {port: 6443}]}]
  database: [{ports: [{port: 5432}]}]
  telemetry: [{ports: [{port: 443}, {port: 3100}, {port: 4318}, {port: 16686}]}]
  identityProvider: [{ports: [{port: 443}]}]
  # Peers outside the chart that may connect to the registry, and to the forge. Services send their
  # crashes and observations to the registry, so list their namespaces:
  # [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}]
  registryClients: []
  forgeClients: []
  # Alertmanager's pods, which may connect to the registry while the incident agent runs.
  alertmanager: []
  # Prometheus's pods, which may connect to the registry for /metrics.
  scraper: []
  # The Ingress controller's pods, such as
  # [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: traefik}}}]
  ingressController: []

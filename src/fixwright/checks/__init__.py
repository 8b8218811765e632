"""Finds the wrong answers that no rule over one request can. It is pure, and uses no model.

| module | job |
|---|---|
| `checker` | runs the next two over a service's traffic |
| `openapi`, `conformance` | one answer against the OpenAPI file; whether the file is out of date |
| `across` | the checks across requests |
| `resources`, `inference`, `trial` | finds a sample's items, proposes those checks, tries them |
| `triage` | counts what rules and checks make of a file |
| `sessions`, `transcript` | chooses the requests that a model judges, and writes them out |
| `exchange` | an observation as HTTP: its route, its ids and when it ran |
"""

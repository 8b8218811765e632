"""An OpenAPI file (3.0, 3.1 or Swagger 2) as a contract for the service's answers.

jsonschema-rs validates, after each version's schemas are rewritten as JSON Schema 2020-12.
openapi-core was tried first: it takes 1.5 ms for an answer of 1 KB, and reads no Swagger 2.
OpenAPI's own metaschemas refuse a whole file for flaws that bear on no answer.

A false alarm costs more than a miss, so an answer is left alone wherever there is doubt. Nothing
here opens a file or a connection.
"""

from fixwright.checks.openapi.contract import Checked, OpenApi, load
from fixwright.checks.openapi.mismatches import Mismatch

__all__ = ["Checked", "Mismatch", "OpenApi", "load"]

"""Sends one component what its description allows and what it does not, and lists the faults."""

from http import HTTPStatus

import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.openapi.generation import awkward, fits, generated, naming

CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
]
OPEN = {"/healthz", "/readyz"}
"""Every other operation must name a credential."""
AT_THE_DOOR = {HTTPStatus.UNAUTHORIZED, HTTPStatus.UNPROCESSABLE_ENTITY}
REFUSED = {*AT_THE_DOOR, HTTPStatus.BAD_REQUEST}
PATIENCE_S = 300


class Trial:
    def __init__(self, installed, component, seed, *, deep):
        self._installed, self._component, self._seed = installed, component, seed
        self._deep, self._examples = deep, 12 if deep else 2
        self._url, self._known = installed.urls[component], installed.known()
        self._session = requests.Session()
        self._session.trust_env = False
        self.faults = {}

    def run(self):
        with self._session:
            description = self._session.get(f"{self._url}/openapi.json").json()
            schema = schemathesis.openapi.from_dict(description)
            schema.config.generation.update(with_security_parameters=False)
            schema.validate()
            for operation in schema.get_all_operations():
                self._try(operation.ok())
        return self

    def _try(self, operation):
        fitting = generated(operation, GenerationMode.POSITIVE, self._examples, self._seed)
        breaking = generated(operation, GenerationMode.NEGATIVE, self._examples, self._seed)
        named = list(naming(fitting, self._known, self._seed))
        proper, *others = self._credentials(operation)

        if operation.path not in OPEN and self._send(named[0], None) != HTTPStatus.UNAUTHORIZED:
            self.faults[operation.label, "a stranger was not turned away"] = ""
        for case in breaking:
            self._send(case, proper)
        if not self._deep and self._is_job(operation):  # it may take many seconds
            return
        statuses = {self._send(case, proper) for case in named}
        if statuses <= (AT_THE_DOOR if self._deep else {HTTPStatus.UNAUTHORIZED}):
            self.faults[operation.label, "no request got past the door"] = ""
        if self._deep:
            for case in [*fitting, *awkward(named)]:
                self._send(case, proper)
            for credential in others:
                self._send(named[0], credential)

    def _credentials(self, operation):
        """First the proper one. A call is also signed for the wrong kind of case, and for none."""
        schemes = [name for each in operation.definition.raw.get("security", ()) for name in each]
        if schemes != ["signed_call"]:
            return [*map(self._installed.holding, schemes)] or [None]
        where = self._component, operation.path.rpartition("/")[2]
        return [self._installed.signed(*where, scope) for scope in self._installed.scopes(*where)]

    def _send(self, case, credential):
        while True:
            options = {"auth": credential, "allow_redirects": False, "timeout": PATIENCE_S}
            response = case.call(self._url, self._session, **options)
            self._judge(case, response)
            if response.status_code != HTTPStatus.ACCEPTED or not self._is_job(case.operation):
                return response.status_code

    def _is_job(self, operation):
        capabilities = self._installed.components[self._component].capabilities
        found = capabilities.get(operation.path.removeprefix("/capabilities/"))
        return bool(found and found.job)

    def _judge(self, case, response):
        """503 is an answer, such as "the service is away". Only 500 is a bug."""
        found = []
        if response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR:
            found.append(response.text)
        if response.status_code not in REFUSED and not fits(case.operation, case.body):
            found.append(f"a body that breaks the schema got as far as {response.status_code}")
        try:
            case.validate_response(response, CHECKS)
        except FailureGroup as failures:
            found += [f"{each.title}: {each.message}" for each in failures.exceptions]
        for fault in found:
            sent = f"{response.request.url[:300]} {str(response.request.body)[:600]}"
            self.faults.setdefault((case.operation.label, fault[:300]), sent)

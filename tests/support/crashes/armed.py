"""`fixwright`, where every process asks the test what is to happen at each fault point.

The supervisor's children import the main script too, so they are armed as well.
"""

import json
import multiprocessing
import os
import sys
import traceback
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import httpx
from sqlalchemy.exc import OperationalError

from fixwright import faults
from fixwright.cli.app import main
from tests.support.known_runs import remembered_in

SHARED = (
    "fixwright.store.",
    "fixwright.faults",
    "fixwright.lease",
    "fixwright.mesh.node",
    "fixwright.disk.",
    "fixwright.git.",
    "fixwright.forges.",
)


def ask(point, site):
    """The test's answer. Where it kills this process, none comes."""
    member = multiprocessing.current_process().name
    command = sys.argv[2] if sys.argv[1] == "serve" else sys.argv[1]
    who = command if member == "MainProcess" else member
    connection = HTTPConnection(os.environ["TEST_FAULTS_AT"])
    with suppress(OSError, HTTPException, ValueError):  # the test is over
        connection.request("POST", "/", json.dumps([point, site, who, os.getpid()]))
        return json.load(connection.getresponse())
    return None


def site():
    """Whose write it is: many functions share one method of the store."""
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals["__name__"]
        if module.startswith("fixwright") and not module.startswith(SHARED):
            return f"{module.rpartition('.')[2]}.{frame.f_code.co_name}"
    return ""


def at_point(point):
    if ask(point, site()) == "lose":
        raise OperationalError("COMMIT", None, ConnectionResetError("the reply was lost"))


def losing_replies(send):
    def handle_request(transport, request):
        response = send(transport, request)
        _, is_call, capability = request.url.path.partition("/capabilities/")
        if is_call and response.is_success and ask(f"call.{capability}:after", "") == "lose":
            response.close()
            raise httpx.ReadError("the reply was lost")
        return response

    return handle_request


faults.watch(at_point)
httpx.HTTPTransport.handle_request = losing_replies(httpx.HTTPTransport.handle_request)
if known := os.environ.get("TEST_KNOWN_RUNS"):
    for replacement in remembered_in(Path(known)):
        setattr(*replacement)

if __name__ == "__main__":
    main()

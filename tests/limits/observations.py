"""Each way in for an observation. It comes between two sound ones, which must not be lost."""

import json
import secrets
import subprocess
import zlib
from itertools import chain
from urllib.parse import parse_qs, urlsplit

from fixwright.capabilities.evidence import ReadFeed
from fixwright.domain.errors import Refusal
from fixwright.mesh.tokens import Scope
from tests.limits.capped import MIB
from tests.support.loopback import Response


def repeated(text, times):
    at_once = MIB // len(text)
    for start in range(0, times, at_once):
        yield text * min(at_once, times - start)


def gzipped(pieces):
    packer = zlib.compressobj(1, wbits=31)
    return b"".join([*map(packer.compress, pieces), packer.flush()])


def _opening():
    said = {"id": secrets.token_hex(8), "at": "2026-01-01T00:00:00Z", "revision": "r1"}
    said |= {"operation": "leave", "request": {"hours": 1, "voucher": 0}, "result": {"fee": 300}}
    return json.dumps(said, separators=(",", ":")).encode().removesuffix(b"}}") + b',"more":'


def sound():
    return [_opening() + b"0}}"]


def of_bytes(size):
    opening = _opening() + b'"'
    return chain([opening], repeated(b"x", size - len(opening) - 3), [b'"}}'])


def of_width(size):
    """Of empty objects, which take the most memory for their bytes."""
    opening = _opening() + b"["
    return chain([opening], repeated(b"{},", (size - len(opening) - 5) // 3), [b"{}]}}"])


def of_depth(levels):
    return chain([_opening()], repeated(b"[", levels - 2), repeated(b"]", levels - 2), [b"}}"])


def _among_others(observation, opening=b"", between=b"\n", closing=b"\n"):
    return chain([opening], sound(), [between], observation, [between], sound(), [closing])


def _fault(taken, faults):
    assert (taken, len(faults)) in [(3, 0), (2, 1)], faults
    return "".join(faults)


def read_feed(rig, answer):
    """`answer` is given the feed's `limit`."""
    rig.serve("evidence")
    rig.feed = lambda path: answer(int(parse_qs(urlsplit(path).query)["limit"][0]))
    return rig.ask("operator", ReadFeed(), Scope(service="garage"))


def in_a_feed(rig, observation, *, compressed=False):
    page = _among_others(observation, b'{"observations":[', b",", b'],"next":"c4"}')
    sent = (gzipped(page), 200, {"Content-Encoding": "gzip"}) if compressed else (page,)
    try:
        read = read_feed(rig, lambda _: Response(*sent))
    except Refusal as refusal:
        return f"the page was refused: {refusal}"
    assert read.next == "c4"
    return _fault(len(read.observations), read.invalid)


def in_a_compressed_feed(rig, observation):
    return in_a_feed(rig, observation, compressed=True)


def posted(rig, observation):
    answer = rig.post("/observations", _among_others(observation))
    assert answer.status_code == 202, answer.text
    return _fault(answer.json()["new"], answer.json()["faults"])


def in_json_lines(rig, observation):
    return _triaged(rig, _among_others(observation))


def in_a_json_array(rig, observation):
    return _triaged(rig, _among_others(observation, b"[", b",\n", b"]"))


def in_a_csv_cell(rig, pieces):
    header = b"id,at,revision,operation,request.hours,request.voucher,result.fee,result.more\n"
    row = b"%d,2026-01-01T00:00:00Z,r1,leave,1,0,300,"
    rows = [header, row % 1, b"0\n", row % 2], pieces, [b"\n", row % 3, b"0\n"]
    return _triaged(rig, chain(*rows))


def _triaged(rig, pieces):
    """Through a pipe, so that the largest fills no disk."""
    arguments = "triage", "--profile", rig.garage.profile, "--json", "-"
    with rig.start(*arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.writelines(pieces)
        report, said = process.communicate()
    assert report, said
    return _fault(json.loads(report)["healthy"], said.decode().splitlines())

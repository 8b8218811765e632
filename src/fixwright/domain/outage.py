"""Tells an exception that no change to the code could have prevented: something else was away."""

import re

from fixwright.domain.stack import Raised

GATEWAY_STATUSES = frozenset({502, 503, 504})

_TYPES = re.compile(
    r"""(?x)
      Connect(?:ion)?(?:Refused|Reset|Aborted|Closed|Lost|Failure|TimedOut|DoesNotExist|Error)
    | CannotConnect | BrokenPipe | ClientDisconnect | ClientAbort | UnreadablePost
    | ServerDisconnected | RemoteDisconnected | TooManyConnections | AdminShutdown
    | Timeout(?:Error|Exception)?$ | DeadlineExceeded | ServiceUnavailable
    | HostNot(?:Found|Reachable) | NameResolution | ^gaierror$
    | ServerSelection | MongoNetwork | AutoReconnect | PrismaClientInitialization
    | ^E(?:CONN[A-Z]+|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH|NOSPC)$
    """
)
# These types stand for defects too, such as a missing column, so their message decides.
_VAGUE_TYPES = re.compile(
    r"(?:Operational|Interface|Database|OS|Op|URL|Aggregate|KnownRequest|^)Error$|errorString$"
)
_MESSAGES = re.compile(
    r"""(?ix)
      connection\ (?:refused|reset|timed\ out|terminated|failed|already\ closed|is\ closed)
    | (?:could\ not|can't|cannot|unable\ to|failed\ to)\ (?:connect|reach|translate\ host)
    | connection\ to\ server\ .*failed | server\ (?:closed\ the\ connection|has\ gone\ away)
    | lost\ connection | terminating\ connection | closed\ unexpectedly | too\ many\ connections
    | database\ system\ is\ (?:starting\ up|shutting\ down|in\ recovery)
    | unable\ to\ open\ database | database\ is\ locked | disk\ i/o\ error | no\ space\ left
    | network\ is\ unreachable | no\ route\ to\ host | socket\ hang\ up | request\ aborted
    | i/o\ timeout | deadline\ exceeded | broken\ pipe
    | \bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NOSPC)\b
    """
)


def is_outage(raised: Raised) -> bool:
    """It, or what caused it, is a lost connection, a timeout or a full disk."""
    return any(
        _TYPES.search(each.name)
        or (_VAGUE_TYPES.search(each.name) and _MESSAGES.search(each.message))
        for each in raised.chain
    )

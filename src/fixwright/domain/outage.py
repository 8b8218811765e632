"""Tells an exception that no change to the code could have prevented: something else was away."""

import re

from fixwright.domain.stack import Raised

GATEWAY_STATUSES = frozenset({502, 503, 504})

_TYPES = re.compile(
    r"""(?x)
      Connection(?:Refused|Reset|Aborted|Closed|Lost|Failure|TimedOut|(?:DoesNotExist)?Error)
    | ^ConnectError$ | CannotConnect | BrokenPipe | ClientDisconnect | ClientAbort | UnreadablePost
    | ServerDisconnected | RemoteDisconnected | TooManyConnections | AdminShutdown
    | ^(?:Read|Write|Connect|Pool|Network|Socket|Gateway|API)?Timeout$ | Timeout(?:Error|Exception)$
    | [dD]eadlineExceeded | ServiceUnavailable | MaxRetriesPerRequest
    | HostNot(?:Found|Reachable) | NameResolution | ^gaierror$
    | ServerSelection | MongoNetwork | AutoReconnect | PrismaClientInitialization
    | ^E(?:CONN[A-Z]+|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH|NOSPC)$
    """
)
# For types that stand for defects too, as a driver's does for a missing column.
_MESSAGES = re.compile(
    r"""(?ix)
      connection\ (?:refused|reset|timed\ out|terminated|failed|already\ closed|is\ closed)
    | (?:could\ not|can't|cannot|unable\ to|failed\ to)\ (?:connect\ to|translate\ host)
    | can't\ reach\ database | timeout\ exceeded\ when\ trying\ to\ connect
    | connection\ to\ server\ .*failed | server\ (?:closed\ the\ connection|has\ gone\ away)
    | lost\ connection | terminating\ connection | closed\ unexpectedly | too\ many\ connections
    | database\ system\ is\ (?:starting\ up|shutting\ down|in\ recovery)
    | unable\ to\ open\ database | database\ is\ locked | disk\ i/o\ error | no\ space\ left
    | network\ is\ unreachable | no\ route\ to\ host | socket\ hang\ up | request\ aborted
    | buffering\ timed\ out | timeout\ of\ \d+ms\ exceeded
    | i/o\ timeout | deadline\ exceeded | context\ canceled | broken\ pipe
    | \bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NOSPC)\b
    """
)
_MISTAKES = re.compile(
    r"(?:Type|Attribute|Name|UnboundLocal|Key|Index|Value|ZeroDivision|Assertion|Reference|Range"
    r"|Syntax|Validation|Integrity|Data|Programming)Error"
)


def is_outage(raised: Raised) -> bool:
    """It, or what caused it, is a lost connection, a timeout or a full disk.

    A mistake in the code that handles one is a defect like any other.
    """
    for each in raised.chain:
        if is_a_mistake(each):
            return False
        if _TYPES.search(each.name) or _MESSAGES.search(each.message):
            return True
    return False


def is_a_mistake(raised: Raised) -> bool:
    """Of a type that only code or its data brings about. Node's `fetch` borrows one."""
    return bool(_MISTAKES.fullmatch(raised.name)) and raised.message != "fetch failed"

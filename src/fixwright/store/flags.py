"""The checks' part of the store: reading observations in turn, and flagging the wrong ones."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, bindparam, cast, delete, exists, select, update

from fixwright.domain.flag import Flag
from fixwright.domain.notice import Notice
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.trigger import FlagTrigger
from fixwright.store.database import Queries
from fixwright.store.harm import Harm, harm_of
from fixwright.store.notices import Notices
from fixwright.store.observations import CHECKS, OPENAPI, Tally
from fixwright.store.tables import cases, groups, observations, services, tallies

_row = observations.c
# One that breaks a rule, or crashed, has its group already. A sample is taken from its case, once
# that has ended. `concat` keeps the index by standing from being chosen.
_MAY_FLAG = (
    _row.service == bindparam("of"),
    *(_row.standing.concat("") != each for each in ("violating", "crashed")),
    ~exists().where(cases.c.id == _row.case_id, cases.c.closed_at.is_(None)),
    ~_row.gone,
)
_FLAG = update(observations).where(_row.id == bindparam("observation"), *_MAY_FLAG)
_UNFLAGGED = select(_row.id, _row.caller, _row.body).where(
    _row.id.in_(bindparam("ids", expanding=True)), *_MAY_FLAG
)


class Stored(NamedTuple):
    seq: int
    stored_at: float
    observation: Observation


class Flags(Queries):
    def start_for(self, service: str, checked_through: int | None, overlap: int) -> int:
        """The number from which to read, so as to have that many that were checked before."""
        earlier = select(_row.seq).where(_of(service)).order_by(_row.seq.desc())
        if checked_through is not None:
            earlier = earlier.where(_row.seq <= checked_through)
        return self._database.scalar(earlier.offset(overlap).limit(1)) or 0

    def after(self, service: str, seq: int, limit: int) -> list[Stored]:
        query = select(_row.seq, _row.stored_at, cast(_row.body, Text))  # pydantic parses faster
        query = query.where(_of(service), _row.seq > seq, ~_row.gone).order_by(_row.seq)
        rows = self._database.rows(query.limit(limit))
        return [Stored(n, at or 0, Observation.model_validate_json(body)) for n, at, body in rows]

    def save(self, service: str, flags: Sequence[Flag], checked_through: int, covered: int) -> None:
        """Makes violations of the flagged observations, unless they are already.

        `covered` is how many the checks applied to, of those that they had not read before.
        """
        by_observation = defaultdict[str, list[Flag]](list)
        for flag in sorted(flags, key=lambda each: each.rule):
            by_observation[flag.observation].append(flag)
        triggers = {
            name: FlagTrigger(service=service, operation=first.operation, rule=first.rule)
            for name, (first, *_) in by_observation.items()
        }
        rows = [
            {"of": service, "observation": name, "case_id": None}
            | {"standing": "violating", "group_key": triggers[name].key, "shape": None}
            | {"flags": [each.plain() for each in own]}
            for name, own in by_observation.items()
        ]
        with self._database.write(lock=service) as connection:
            for key, trigger in {each.key: each for each in triggers.values()}.items():
                group = {"key": key, "service": service, "body": trigger.plain()}
                self._database.insert_new(connection, groups, **group, retry_asked=False)
            flagged = 0
            if rows:
                new = connection.execute(_UNFLAGGED, {"of": service, "ids": [*triggers]}).all()
                hurt = ((triggers[name].key, harm_of(who, body["at"])) for name, who, body in new)
                Harm(self._database).add_within(connection, service, hurt)
                flagged = connection.execute(_FLAG, rows).rowcount
            for name, total in (("covered", covered), ("flagged", flagged)):
                tally = {"service": service, "kind": CHECKS, "name": name, "example": ""}
                connection.execute(
                    self._database.upsert(tallies, "total"), tally | {"total": total}
                )
            own = update(services).where(services.c.name == service)
            connection.execute(own.values(checked_through=checked_through))

    def of(self, service: str, ids: Collection[str]) -> list[Flag]:
        query = select(_row.flags).where(_of(service), _row.id.in_(ids), _row.flags.is_not(None))
        found = self._database.scalars(query.order_by(_row.seq))
        return [Flag(**each) for flags in found for each in flags]

    def report_problem(self, service: str, problem: str) -> bool:
        """It is shown until the next `remark`. Returns whether it is the first since then."""
        key = {"service": service, "kind": OPENAPI, "name": "problem"}
        with self._database.write(lock=service) as connection:
            return self._database.insert_new(connection, tallies, **key, total=1, example=problem)

    def remark(
        self,
        service: str,
        version: str,
        remarks: Mapping[str, str],
        retracted: Collection[str] = (),
    ) -> None:
        """Say what is wrong with that version of the OpenAPI file: once, however often it is found.

        What was said of another version is taken back, and so are those that are `retracted`.
        """
        own = (tallies.c.service == service) & (tallies.c.kind == OPENAPI)
        with self._database.write(lock=service) as connection:
            said = set(connection.scalars(select(tallies.c.name).where(own)))
            is_older = ~tallies.c.name.startswith(f"{version} ", autoescape=True)
            is_retracted = tallies.c.name.in_([f"{version} {about}" for about in retracted])
            connection.execute(delete(tallies).where(own, is_older | is_retracted))
            for about, sentence in remarks.items():
                key = {"service": service, "kind": OPENAPI, "name": f"{version} {about}"}
                self._database.insert_new(connection, tallies, **key, total=1, example=sentence)
            # One message is enough: a file that lags usually does so for many operations.
            if remarks and not any(name.startswith(f"{version} ") for name in said):
                detail = " ".join(remarks.values())
                about_it = {"service": service, "case": "", "which": f"{service} {version}"}
                notice = Notice(kind="openapi", at=time.time(), detail=detail, **about_it)
                Notices(self._database).put_within(connection, notice)


def remarks_in(stored: Sequence[Tally], profile: Profile | None) -> list[str]:
    """None is taken back once the profile has no checks, so then none is shown."""
    is_checked = profile is not None and profile.has_checks
    return [each.example for each in stored if is_checked and each.kind == OPENAPI]


def _of(service: str) -> ColumnElement[bool]:
    return _row.service == service

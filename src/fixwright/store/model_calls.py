"""Every prompt and reply. A call's row is also its reservation, so spend cannot go unrecorded."""

import math
import time
from collections.abc import Sequence

from sqlalchemy import BigInteger, bindparam, cast, func, insert, select, update

from fixwright.domain.case import Case, Usage
from fixwright.domain.errors import Parked, Problem, Refusal
from fixwright.domain.notice import Notice
from fixwright.domain.profile import Budget
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.spend import DAY_S, OVER_BUDGET, Cost, Reply, require_room, start_of_day
from fixwright.store.database import Queries
from fixwright.store.metrics import Amounts, Totals
from fixwright.store.notices import Notices
from fixwright.store.tables import model_calls

_COLUMNS = model_calls.c
_SPEND = (
    func.coalesce(func.sum(_COLUMNS.input_tokens), 0).label("input_tokens"),
    func.coalesce(func.sum(_COLUMNS.output_tokens), 0).label("output_tokens"),
    func.coalesce(func.sum(_COLUMNS.usd), 0.0).label("usd"),
)
_CALLS = func.count().label("calls"), func.count(_COLUMNS.usd).label("priced")
_USAGES = (
    select(_COLUMNS.case_id, *_SPEND, *_CALLS)
    .where(_COLUMNS.case_id.in_(bindparam("ids", expanding=True)), _COLUMNS.billed)
    .group_by(_COLUMNS.case_id)
)
_OF_CASE = select(*_SPEND).where(_COLUMNS.case_id == bindparam("case"))
_REPLY = select(_COLUMNS.reply).where(
    _COLUMNS.execution == bindparam("execution"),
    _COLUMNS.name == bindparam("name"),
    _COLUMNS.reply.is_not(None),
)
_NEW = insert(model_calls).returning(_COLUMNS.seq)
_SETTLE = (
    update(model_calls)
    .where(_COLUMNS.seq == bindparam("call"), _COLUMNS.ended_at.is_(None))
    .returning(*_COLUMNS["service", "billed", "input_tokens", "output_tokens", "usd"])
)
_DAY = select(_SPEND[-1], *_CALLS).where(
    _COLUMNS.service == bindparam("service"),
    _COLUMNS.at >= bindparam("start"),
    _COLUMNS.at < bindparam("end"),
)
_DAYS = _DAY.add_columns((cast(_COLUMNS.at, BigInteger) // DAY_S).label("day")).group_by("day")


class Spend(Record):
    start: float
    usd: float
    """With what is reserved, as the daily budget counts it."""
    unpriced_calls: int


class ModelCall(Record):
    execution: str
    name: str
    model: str
    prompt: JsonObject
    billed: bool
    input_tokens: int
    output_tokens: int
    usd: float | None
    at: float
    reply: Reply | None
    problem: Problem | None
    ended_at: float | None


class ModelCalls(Queries):
    def saved_reply(self, execution: str, name: str) -> Reply | None:
        row = self._database.row(_REPLY, execution=execution, name=name)
        return Reply(**row.reply) if row else None

    def reserve(
        self,
        case: Case,
        budget: Budget,
        wanted: Cost | None,
        *,
        execution: str,
        name: str,
        model: str,
        prompt: JsonObject,
    ) -> int:
        """Record a call that is about to be made. `wanted` is None when no model will see it."""
        now = time.time()
        row = {
            "case_id": case.id,
            "service": case.service,
            "execution": execution,
            "name": name,
            "model": model,
            "prompt": prompt,
            "billed": wanted is not None,
            "at": now,
            **(wanted or Cost()).plain(),
        }
        try:
            with self._database.write(lock=case.service) as connection:
                if wanted:
                    spent = connection.execute(_OF_CASE, {"case": case.id}).one()
                    today = {"service": case.service, "start": start_of_day(now), "end": math.inf}
                    usd_today = connection.execute(_DAY, today).one().usd
                    require_room(budget, wanted, Cost(**spent._mapping), usd_today, now)
                return int(connection.execute(_NEW, row).scalar_one())
        except Refusal as refusal:
            if refusal.code == OVER_BUDGET and not case.policy.is_one_shot:
                self._announce_over_budget(case, refusal)
            raise

    def _announce_over_budget(self, case: Case, refusal: Refusal) -> None:
        """Queue a notice, unless the case is about to end `over_budget`, which queues its own."""
        is_daily = isinstance(refusal, Parked)
        if is_daily or case.ending:
            about = {"service": case.service, "case": case.id, "at": time.time()}
            notice = Notice(
                kind="daily_budget" if is_daily else "over_budget", detail=str(refusal), **about
            )
            Notices(self._database).put(notice)

    def settle(
        self, call: int, cost: Cost | None, reply: Reply | None, problem: Problem | None = None
    ) -> None:
        """Without a `cost` the reservation stands: the provider may have charged all of it."""
        values = {
            "reply": reply.plain() if reply else None,
            "problem": problem.plain() if problem else None,
            "ended_at": time.time(),
            **(cost.plain() if cost else {}),
        }
        with self._database.write() as connection:
            row = connection.execute(_SETTLE, {"call": call, **values}).first()  # none for a repeat
            if row and row.billed:
                spent: Amounts = {
                    ("model_call", "failed" if problem else "answered"): 1,
                    ("tokens", "input"): row.input_tokens,
                    ("tokens", "output"): row.output_tokens,
                    ("usd", ""): row.usd or 0,
                }
                Totals(self._database).add_within(connection, row.service, spent)

    def usage(self, case_id: str) -> Usage:
        return self.usages([case_id])[case_id]

    def usages(self, case_ids: Sequence[str]) -> dict[str, Usage]:
        return dict.fromkeys(case_ids, Usage()) | {
            row.case_id: Usage(
                model_calls=row.calls,
                input_tokens=row.input_tokens,
                output_tokens=row.output_tokens,
                usd=round(row.usd, 8) if row.priced == row.calls else None,
            )
            for row in self._database.rows(_USAGES, ids=case_ids)
        }

    def since(self, service: str, start: float) -> Spend:
        (row,) = self._database.rows(_DAY, service=service, start=start, end=math.inf)
        return _spend(start, *row)

    def daily(self, service: str, days: int) -> list[Spend]:
        """The last days in UTC, ending with today."""
        today = start_of_day(time.time())
        starts = [today - ago * DAY_S for ago in reversed(range(days))]
        rows = self._database.rows(_DAYS, service=service, start=starts[0], end=math.inf)
        spent = {day * DAY_S: totals for *totals, day in rows}
        return [_spend(start, *spent.get(start, (0, 0, 0))) for start in starts]

    def of_execution(self, execution: str) -> list[ModelCall]:
        query = select(*_COLUMNS[*ModelCall.model_fields]).where(_COLUMNS.execution == execution)
        return self._database.records(ModelCall, query.order_by(_COLUMNS.seq))


def _spend(start: float, usd: float, calls: int, priced: int) -> Spend:
    return Spend(start=start, usd=round(usd, 8), unpriced_calls=calls - priced)

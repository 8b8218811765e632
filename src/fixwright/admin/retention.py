"""One round of retention, as the coordinator's timer and `fixwright prune` both run it."""

import fcntl
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fixwright.disk.files import held
from fixwright.disk.space import remove
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.profile import Evidence
from fixwright.domain.progress import Progress
from fixwright.domain.record import JsonObject
from fixwright.domain.spend import DAY_S
from fixwright.mesh.housekeeping import evict_caches
from fixwright.mesh.node import Node
from fixwright.mesh.telemetry.span_storage import move_large_files
from fixwright.mesh.trust import TrustStore
from fixwright.settings import Settings
from fixwright.store.retention.cases import Leftovers, OldCases, batches
from fixwright.store.retention.observations import SurplusObservations
from fixwright.store.store import Store

log = logging.getLogger(__name__)

PRUNE_EVERY_S = 60
HISTORY_S = 3_600
KINDS = {
    "expired_observations": "observations past their profile's keep_days",
    "surplus_observations": "observations past the limits on their number",
    "trimmed_cases": "cases' prompts, spans and other working detail",
    "deleted_cases": "whole cases",
    "blobs": "snapshots and logs that no case names",
    "stray_rows": "jobs, alerts and records of no case",
    "demos": "homes of demos",
    "cache_entries": "mirrors and prepared dependencies",
}


class Pruning:
    """`counts` says what went, or in a dry run what would."""

    def __init__(self, settings: Settings, store: Store, *, dry_run: bool = False) -> None:
        self._settings, self._store, self._dry_run = settings, store, dry_run
        self._before = time.time() - settings.keep_detail_days * DAY_S
        self.counts = Counter[str]()

    def observations(self, trust: TrustStore, service: str) -> None:
        """A service whose profile was taken away gets the default. A broken profile refuses."""
        evidence = trust.profile(service).evidence if service in trust.services() else Evidence()
        settings, erasure = self._settings, self._store.erasure
        before = time.time() - evidence.keep_days * DAY_S
        expire = erasure.due if self._dry_run else erasure.expire
        self.counts["expired_observations"] += expire(service, before)

        surplus = SurplusObservations(self._store.database, service, dry_run=self._dry_run)
        self.counts["surplus_observations"] += surplus.cap(
            loose=settings.keep_observations,
            grouped=settings.keep_violations,
            expired_before=before,
        )
        surplus.drop_blanks(before)
        if not self._dry_run:
            self._store.crashes.compact(service, before)
            self._store.harm.prune(service)

    def history(self) -> None:
        if not self._dry_run and (traces := self._settings.home / "traces").is_dir():
            move_large_files(traces, self._store)
        leftovers = Leftovers(self._store.database, self._before, dry_run=self._dry_run)
        self.counts["stray_rows"] += leftovers.drop_rows()

        old = OldCases(self._store.database)
        days = self._settings.keep_case_days
        to_delete = old.to_delete(time.time() - days * DAY_S) if days else []
        to_trim = sorted({*old.to_trim(self._before)} - {*to_delete})
        if self._dry_run:
            self.counts.update(deleted_cases=len(to_delete), trimmed_cases=len(to_trim))
            self.counts["blobs"] += leftovers.drop_blobs(trimmed=to_trim, deleted=to_delete)
        else:
            for (case_id,) in batches(to_delete, 1):
                self._delete(old, case_id)
            self.counts["trimmed_cases"] += old.trim(to_trim)
            self.counts["blobs"] += leftovers.drop_blobs()

        locks = list(self._settings.home.glob("demos/*/up.lock"))
        self.counts["demos"] += sum(map(self._drop_demo, locks))

    def _delete(self, old: OldCases, case_id: str) -> None:
        """Also removes the local forge's page of its pull request."""
        published = self._store.pull_requests.published(case_id)
        if (service := old.delete(case_id)) is None:
            return
        self.counts["deleted_cases"] += 1
        if published:
            page = f"{published.pull_request.number}.md"
            remove(self._settings.home / "pull-requests" / service / page)

    def _drop_demo(self, lock: Path) -> bool:
        """A home that `demo` made for itself, if nothing has run in it for long, nor runs now."""
        with suppress(BlockingIOError, FileNotFoundError):
            if max(each.lstat().st_mtime for each in lock.parent.iterdir()) < self._before:
                with held(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    if not self._dry_run:
                        remove(lock.parent)
                return True
        return False


def prune_if_due(node: Node) -> None:
    """One replica at a time does each part. A broken profile deletes none of its observations."""
    pruning = Pruning(node.settings, node.store)
    schedule = node.store.schedule
    with suppress(Refusal):  # the collector reports an outage
        for service in (feed.name for feed in node.store.observations.feeds()):
            with schedule.holding(f"prune {service}") as is_ours, _reported(service):
                if is_ours:
                    pruning.observations(node.trust, service)
        with schedule.holding("prune old cases", every_s=HISTORY_S) as is_ours, _reported("cases"):
            if is_ours:
                pruning.history()


@contextmanager
def _reported(what: str) -> Iterator[None]:
    try:
        yield
    except (Refusal, OSError) as error:
        log.warning("pruning %s: %s", what, error)


def prune_now(settings: Settings, progress: Progress, *, dry_run: bool) -> JsonObject:
    store, trust = Store.open(settings.database), TrustStore(settings.config)
    pruning, skipped = Pruning(settings, store, dry_run=dry_run), {}
    with closing(store.database):
        for service in (feed.name for feed in store.observations.feeds()):
            try:
                if not trust.services():  # the database may be another home's
                    raise BadInput(f"No profile is installed in {settings.home} to give keep_days.")
                pruning.observations(trust, service)
            except BadInput as error:
                skipped[service] = str(error)
                progress.warn(f"The observations of {service} were left as they are. {error}")
        pruning.history()
    freed = evict_caches(settings, dry_run=dry_run)

    counts = {kind: pruning.counts[kind] for kind in KINDS} | {"cache_entries": freed.count}
    return {"dry_run": dry_run, "removed": counts, "cache_bytes": freed.size, "skipped": skipped}


def erase_observations(settings: Settings, ids: list[str], service: str | None) -> set[str]:
    """Returns the ids that were stored."""
    store = Store.open(settings.database)
    services = [feed.name for feed in store.observations.feeds()]
    if service and service not in services:
        raise BadInput(f"No observation of {service} is stored.{did_you_mean(service, services)}")
    if not service and len(services) > 1:  # two services may well use the same ids
        raise BadInput(f"Say whose they are with --service: {', '.join(services)}.")

    return store.erasure.erase(service or services[0], set(ids)) if services else set()

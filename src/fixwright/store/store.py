"""All of the state, by subject."""

from fixwright.store.alerts import Alerts
from fixwright.store.case_list import Dismissals
from fixwright.store.case_records import Blobs, CaseRecords
from fixwright.store.cases import Cases, Rechecks
from fixwright.store.crashes import Crashes
from fixwright.store.database import Database
from fixwright.store.flags import Flags
from fixwright.store.harm import Harm
from fixwright.store.journal import Journal
from fixwright.store.links import Links
from fixwright.store.memory import AssessmentLog, Memory
from fixwright.store.metrics import Totals
from fixwright.store.migrations import migrate
from fixwright.store.model_calls import ModelCalls
from fixwright.store.notices import Notices
from fixwright.store.observations import Observations
from fixwright.store.pull_requests import FollowUps, PullRequests
from fixwright.store.queue import Queue
from fixwright.store.registry import Registrations, SkillStore, ViewerTokens
from fixwright.store.retention.observations import Erasure
from fixwright.store.schedule import Schedule
from fixwright.store.statistics import Statistics
from fixwright.store.trace_parts import TraceParts
from fixwright.store.traffic import Releases


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.alerts = Alerts(database)
        self.assessments = AssessmentLog(database)
        self.blobs = Blobs(database)
        self.cases = Cases(database)
        self.crashes = Crashes(database)
        self.schedule = Schedule(database)
        self.dismissals = Dismissals(database)
        self.erasure = Erasure(database)
        self.flags = Flags(database)
        self.observations = Observations(database)
        self.harm = Harm(database)
        self.links = Links(database)
        self.statistics = Statistics(database)
        self.journal = Journal(database)
        self.follow_ups = FollowUps(database)
        self.memory = Memory(database)
        self.model_calls = ModelCalls(database)
        self.notices = Notices(database)
        self.pull_requests = PullRequests(database)
        self.queue = Queue(database)
        self.rechecks = Rechecks(database)
        self.registrations = Registrations(database)
        self.releases = Releases(database)
        self.skills = SkillStore(database)
        self.totals = Totals(database)
        self.trace_parts = TraceParts(database)
        self.viewer_tokens = ViewerTokens(database)

    @classmethod
    def open(cls, address: str) -> "Store":
        database = Database(address)
        migrate(database)
        return cls(database)

    def records(self, case_id: str) -> CaseRecords:
        return CaseRecords(self.database, case_id)

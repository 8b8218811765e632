"""The registry's state: which instances are alive, each role's skills, and viewer tokens."""

import time
from collections.abc import Iterable, Mapping

from pydantic import ValidationError
from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from fixwright.capabilities.registry import Instance, Skills, SkillVersion
from fixwright.domain.errors import Refusal
from fixwright.domain.skill import Skill
from fixwright.domain.viewers import ViewerToken
from fixwright.store.database import AnyRow, Queries
from fixwright.store.tables import registrations, sign_outs, skill_bindings, skills, viewer_tokens

_TOKEN_BY_ID = select(viewer_tokens).where(viewer_tokens.c.id == bindparam("token"))
_ALIVE = (
    select(registrations)
    .where(registrations.c.expires_at > bindparam("now"))
    .order_by(registrations.c.expires_at.desc())
)


class Registrations(Queries):
    def add(self, instance: Instance, lease_s: float) -> None:
        now = time.time()
        names = {"component": instance.component, "instance": instance.instance}
        row = names | {"body": instance.plain(), "expires_at": now + lease_s}
        with self._database.write() as connection:
            connection.execute(delete(registrations).where(registrations.c.expires_at <= now))
            connection.execute(self._database.upsert(registrations), row)

    def renew(self, component: str, instance: str, lease_s: float) -> bool:
        """False once the lease has run out, since another may have taken its names by then."""
        live = registrations.c.expires_at > time.time()
        renewal = update(registrations).where(_named(component, instance), live)
        return bool(self._database.change(renewal.values(expires_at=time.time() + lease_s)))

    def remove(self, component: str, instance: str) -> None:
        self._database.change(delete(registrations).where(_named(component, instance)))

    def alive(self) -> list[Instance]:
        """The most recently heard from come first."""
        return [instance for instance, _ in self.leases()]

    def components(self) -> set[str]:
        """The names of those that are alive."""
        alive = select(registrations.c.component).where(registrations.c.expires_at > time.time())
        return set(self._database.scalars(alive))

    def leases(self) -> list[tuple[Instance, float]]:
        """As `alive`, each with the end of its lease."""
        rows = self._database.rows(_ALIVE, now=time.time())
        return [(Instance(**row.body), row.expires_at) for row in rows]


def _named(component: str, instance: str) -> ColumnElement[bool]:
    return (registrations.c.component == component) & (registrations.c.instance == instance)


class SkillStore(Queries):
    def publish(self, skill: Skill) -> SkillVersion:
        """A new version, unless the text is that of the latest one."""
        query = select(skills).where(skills.c.name == skill.name).order_by(skills.c.version.desc())
        with self._database.write(lock="skills") as connection:
            latest = connection.execute(query).first()
            if latest and latest.body["digest"] == skill.digest:
                return SkillVersion(skill=skill, version=latest.version)
            version = latest.version + 1 if latest else 1
            connection.execute(
                insert(skills).values(name=skill.name, version=version, body=skill.plain())
            )
            return SkillVersion(skill=skill, version=version)

    def seed(self, first: Iterable[Skill], roles: Mapping[str, Iterable[str]]) -> None:
        """If there are no skills yet, stores these, wholly or not at all."""
        with self._database.write(lock="skills") as connection:
            if connection.execute(select(skills.c.name)).first():
                return
            for skill in first:
                row = insert(skills).values(name=skill.name, version=1, body=skill.plain())
                connection.execute(row)
            for role, names in roles.items():
                for name in names:
                    binding = insert(skill_bindings).values(role=role, name=name, version=1)
                    connection.execute(binding)

    def bind(self, role: str, versions: dict[str, int]) -> None:
        """Give the role exactly these."""
        published = self.versions()
        with self._database.write(lock="skills") as connection:
            connection.execute(delete(skill_bindings).where(skill_bindings.c.role == role))
            for name, version in versions.items():
                if (name, version) not in published:
                    raise Refusal("not_found", f"Skill {name} has no version {version}.")
                binding = insert(skill_bindings).values(role=role, name=name, version=version)
                connection.execute(binding)

    def listed(self) -> Skills:
        bindings = self._database.rows(select(skill_bindings).order_by(*skill_bindings.primary_key))
        published = self.versions()
        bound: dict[str, list[SkillVersion]] = {}
        for row in bindings:
            bound.setdefault(row.role, []).append(published[row.name, row.version])
        latest = {name: version for (name, _), version in published.items()}
        return Skills(latest=list(latest.values()), bound=bound)

    def versions(self) -> dict[tuple[str, int], SkillVersion]:
        return {
            (row.name, row.version): SkillVersion(skill=Skill(**row.body), version=row.version)
            for row in self._database.rows(select(skills).order_by(*skills.primary_key))
        }


class ViewerTokens(Queries):
    """A row can revoke a token, but only the registry's key can make one."""

    def add(self, token: ViewerToken) -> None:
        with self._database.write() as connection:
            self._database.insert_new(connection, viewer_tokens, **token.plain())

    def get(self, token_id: str) -> ViewerToken | None:
        row = self._database.row(_TOKEN_BY_ID, token=token_id)
        return _token(row) if row else None

    def listed(self) -> list[ViewerToken]:
        rows = self._database.rows(select(viewer_tokens).order_by(viewer_tokens.c.created_at))
        return [token for row in rows if (token := _token(row))]

    def revoke(self, token_id: str) -> None:
        live = viewer_tokens.c.id == token_id, viewer_tokens.c.revoked_at.is_(None)
        self._database.change(update(viewer_tokens).where(*live).values(revoked_at=time.time()))

    def sign_out(self, session: str, expires_at: float) -> None:
        with self._database.write() as connection:
            connection.execute(delete(sign_outs).where(sign_outs.c.expires_at < time.time()))
            self._database.insert_new(connection, sign_outs, session=session, expires_at=expires_at)

    def has_signed_out(self, session: str) -> bool:
        return bool(self._database.row(select(sign_outs).where(sign_outs.c.session == session)))


def _token(row: AnyRow) -> ViewerToken | None:
    """A row that was edited into nonsense is no token."""
    try:
        return ViewerToken(**row._mapping)
    except ValidationError:
        return None

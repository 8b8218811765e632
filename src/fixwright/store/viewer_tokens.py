"""The viewer's tokens. A row can revoke one, but only the registry's key can make one."""

import time

from pydantic import ValidationError
from sqlalchemy import bindparam, select, update

from fixwright.domain.viewers import ViewerToken
from fixwright.store.database import AnyRow, Database
from fixwright.store.tables import viewer_tokens

_BY_ID = select(viewer_tokens).where(viewer_tokens.c.id == bindparam("token"))


class ViewerTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, token: ViewerToken) -> None:
        self._database.change(self._database.insert_new(viewer_tokens, **token.plain()))

    def get(self, token_id: str) -> ViewerToken | None:
        row = self._database.row(_BY_ID, token=token_id)
        return _token(row) if row else None

    def listed(self) -> list[ViewerToken]:
        rows = self._database.rows(select(viewer_tokens).order_by(viewer_tokens.c.created_at))
        return [token for row in rows if (token := _token(row))]

    def revoke(self, token_id: str) -> None:
        live = viewer_tokens.c.id == token_id, viewer_tokens.c.revoked_at.is_(None)
        self._database.change(update(viewer_tokens).where(*live).values(revoked_at=time.time()))


def _token(row: AnyRow) -> ViewerToken | None:
    """A row that was edited into nonsense is no token."""
    try:
        return ViewerToken(**row._mapping)
    except ValidationError:
        return None

import hashlib
import hmac
import secrets

from bookshelf.database import Database


def sign_up(database: Database, email: str, password: str) -> bool:
    """False if the address is taken."""
    salt = secrets.token_bytes(16)
    with database.transaction() as connection:
        added = connection.execute(
            "INSERT OR IGNORE INTO readers (email, salt, digest) VALUES (?, ?, ?)",
            (email, salt, _stretched(password, salt)),
        )
        return added.rowcount == 1


def sign_in(database: Database, email: str, password: str) -> str | None:
    """A new session's token."""
    with database.transaction() as connection:
        reader = connection.execute("SELECT * FROM readers WHERE email = ?", (email,)).fetchone()
        if not reader or not hmac.compare_digest(
            reader["digest"], _stretched(password, reader["salt"])
        ):
            return None
        token = secrets.token_urlsafe()
        connection.execute("INSERT INTO sessions VALUES (?, ?)", (_digest(token), reader["id"]))
        return token


def reader_of(database: Database, token: str) -> int | None:
    with database.transaction() as connection:
        found = connection.execute("SELECT * FROM sessions WHERE digest = ?", (_digest(token),))
        session = found.fetchone()
        return session["reader_id"] if session else None


def _stretched(password: str, salt: bytes) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 100_000)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()

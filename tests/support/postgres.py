"""A throwaway PostgreSQL server, reached through a socket in a folder of its own."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.parts import require

START_S = 60


class Postgres:
    def __init__(self, folder, user):
        self.folder, self._user, self._process = folder, user, None

    def start(self):
        options = "-D", self.folder / "data", "-k", self.folder, "-p", "5432", "-h", "", "-F"
        log = self.folder / "log"
        with log.open("a") as out:
            command = [programs() / "postgres", *options]
            self._process = subprocess.Popen(command, cwd=self.folder, stderr=out, **self._user)

        deadline = time.monotonic() + START_S
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                return self.connect().close()
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start: {log.read_text()}")

    def stop(self):
        """As in a crash: nothing is finished, and the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def connect(self):
        return psycopg.connect(
            host=str(self.folder), port=5432, user="tester", dbname="postgres", autocommit=True
        )

    def new_database(self):
        """The address of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://tester@/{name}?host={self.folder}&port=5432"


@contextmanager
def postgres_server():
    folder_of_programs, user = programs(), _unprivileged_user()
    folder = Path(tempfile.mkdtemp(prefix="pg-", dir="/tmp"))  # a socket's path must be short
    if user:
        os.chown(folder, user["user"], user["group"])
    options = "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"
    server = Postgres(folder, user)
    try:
        initdb = [folder_of_programs / "initdb", folder / "data", *options]
        subprocess.run(initdb, cwd=folder, check=True, capture_output=True, **user)
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(folder)


def programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    folders = [Path(path).resolve().parent for path in found if path]
    require(folders, "PostgreSQL")
    return folders[-1]


def _unprivileged_user():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

"""`backup` and `restore`, from either database to either."""

import json
import os
import stat
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import inspect, select, text
from typer.testing import CliRunner

from fixwright.admin import archive
from fixwright.admin.supervisor import home_lock
from fixwright.cli.app import app
from fixwright.domain.errors import Refusal
from fixwright.mesh.trust import TrustStore, ensure_identity, install_profiles
from fixwright.settings import load_settings
from fixwright.store import backup, tables
from fixwright.store.database import Database
from fixwright.store.store import Store
from tests.store.records import collect, older_schema, opened, violation

PROFILE = "version: 1\nservice: shop\nrepository: ./code\n"


def run(status, *arguments, home, address=None, **env):
    flags = "--json", "--home", str(home)
    env |= {"FIXWRIGHT_DATABASE_URL": address}
    done = CliRunner().invoke(app, [*map(str, arguments), *flags], env=env)
    assert done.exit_code == status, done.output or done.exception
    answer = json.loads(done.stdout)
    return answer["error"]["message"] if status else answer


def everything(address):
    with closing(Database(address)) as database:
        ordered = {n: select(t).order_by(*t.primary_key) for n, t in tables.metadata.tables.items()}
        return {name: database.rows(query) for name, query in ordered.items()}


def files_of(home):
    return {
        str(path.relative_to(home)): path.read_bytes()
        for path in home.rglob("[!.]*")
        if path.is_file() and not path.name.startswith(("fixwright.db", "up.lock"))
    }


def fill(store):
    opened(store, "case", "a", "b")
    odd = {"text": "é\0\ud800", "big": 2**70, "tiny": 1e-320, "none": None}
    collect(store, violation("odd", **odd), cursor="007")
    store.journal.note("case", "coordinator", "opened", "It began.")
    return store.blobs.put(bytes(range(256)))


@pytest.fixture
def home(tmp_path):
    settings = load_settings(home=tmp_path / "old")
    (tmp_path / "fixwright.yaml").write_text(PROFILE)
    install_profiles(settings, [tmp_path / "fixwright.yaml"])
    ensure_identity(settings, "workspace")
    return settings.home


@pytest.fixture
def saved(home, tmp_path):
    store = Store.open(load_settings(home=home).database)
    with closing(store.database):
        fill(store)
    run(0, "backup", tmp_path / "backup.zip", home=home)
    return tmp_path / "backup.zip"


@pytest.fixture(params=["to sqlite", "to postgresql"])
def target(request, tmp_path):
    if request.param == "to sqlite":
        return f"sqlite:///{tmp_path}/target.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.mark.guarantee
@pytest.mark.slow
def test_every_row_and_key_comes_back_and_work_goes_on(store, address, target, home, tmp_path):
    blob, file, new = fill(store), tmp_path / "backup.zip", tmp_path / "new"
    Store.open(target).database.close()  # as any command would have

    written = run(0, "backup", file, home=home, address=address)
    answer = run(0, "restore", file, home=new, address=target)

    assert (written["rows"]["observations"], answer["services"]) == (3, ["shop"])
    assert (everything(target), files_of(new)) == (everything(address), files_of(home))
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (file, new / "keys/workspace.pem", new)]
    assert (modes, answer["warnings"]) == ([0o600, 0o600, 0o700], [])
    assert not list(tmp_path.glob(".*"))

    restored = Store.open(target)
    with closing(restored.database):
        collect(restored, violation("later"))
        restored.journal.note("case", "coordinator", "resumed", "It goes on.")
        assert [each.id for each in restored.observations.newest("shop", 2)] == ["odd", "later"]
        assert restored.blobs.get(blob) == bytes(range(256))
        assert restored.queue.claim("coordinator", 30).work.id == "case"


def test_a_backup_is_of_one_moment_though_others_write_meanwhile(store, tmp_path):
    fill(store)
    with backup.copy_of(store.database, tmp_path) as copy:
        counts = {}
        for name, lines in copy.tables.items():
            collect(store, violation(f"during {name}"))
            counts[name] = len(list(lines))

    assert (counts["observations"], counts["cases"]) == (3, 1)


@pytest.mark.guarantee
@pytest.mark.slow
def test_an_older_database_is_saved_as_it_is_and_migrates_when_restored(
    address, target, home, tmp_path
):
    old, file = violation("old").observation, tmp_path / "backup.zip"
    insert = text(
        "INSERT INTO observations (service, id, revision, standing, body) "
        "VALUES ('shop', 'old', 'r1', 'healthy', :body)"
    )
    with older_schema(address, "0001") as connection:
        connection.execute(insert, {"body": old.model_dump_json()})

    assert run(0, "backup", file, home=home, address=address)["schema"] == "0001"
    run(0, "restore", file, home=tmp_path / "new", address=target)

    with closing(Database(address)) as source, source.read() as connection:
        assert not inspect(connection).has_table("retention")
    with closing(Database(target)) as database:
        assert Store(database).observations.get("shop", ["old"]) == [old]
    assert [row.uncapped for row in everything(target)["observations"]] == [True]


@pytest.mark.slow
def test_a_copy_of_an_older_schema_keeps_the_time_that_ages_count_from(address, target, tmp_path):
    with older_schema(address, "0014") as connection:
        connection.execute(text("UPDATE retention SET began_at = 7"))
        connection.execute(text("INSERT INTO blobs (digest, data) VALUES ('d', :d)"), {"d": b""})
    with older_schema(target, "0010"):
        pass

    with (
        closing(Database(address)) as source,
        closing(Database(target)) as restored,
        backup.copy_of(source, tmp_path) as copy,
    ):
        backup.load(restored, copy)

    assert [row.used_at for row in everything(target)["blobs"]] == [7]


@pytest.mark.slow
def test_a_database_with_anything_in_it_is_refused(saved, store, address, tmp_path):
    collect(store, violation("mine"))
    before = everything(address)

    said = run(2, "restore", saved, home=tmp_path / "new", address=address)

    assert "not empty: it has groups, harm, observations" in said
    assert (everything(address), files_of(tmp_path / "new")) == (before, {})


def test_a_home_with_keys_of_its_own_or_that_is_running_is_refused(saved, tmp_path):
    settings = load_settings(home=tmp_path / "new")
    with home_lock(settings):
        assert "already running" in run(2, "restore", saved, home=settings.home)
    ensure_identity(settings, "workspace")
    before = files_of(settings.home)

    assert "The home is not empty" in run(2, "restore", saved, home=settings.home)
    assert files_of(settings.home) == before


@pytest.mark.slow
def test_a_restore_that_fails_leaves_nothing_and_can_be_run_again(
    saved, target, home, tmp_path, monkeypatch
):
    def fail_late(_connection, table):
        if table.name == "observations":
            raise Refusal("database_unavailable", "It went away.")

    new = tmp_path / "new"
    with monkeypatch.context() as patch:
        patch.setattr(backup, "_advance_sequence", fail_late)
        run(3, "restore", saved, home=new, address=target)
    assert files_of(new) == {}

    (new / "keys/workspace.pem").write_bytes((home / "keys/workspace.pem").read_bytes())  # a kill's
    run(0, "restore", saved, home=new, address=target)
    assert everything(target) == everything(load_settings(home=home).database)


def rewritten(file, members=(), **manifest):
    with zipfile.ZipFile(file) as old:
        contents = {name: old.read(name) for name in old.namelist()} | dict(members)
    stated = json.loads(contents[archive.MANIFEST]) | manifest
    with zipfile.ZipFile(file, "w") as new:
        for name, data in (contents | {archive.MANIFEST: json.dumps(stated)}).items():
            if data is not None:
                new.writestr(name, data)


def flipped(file):
    with zipfile.ZipFile(file) as whole:
        at = whole.getinfo("tables/observations").header_offset + 100
    data = bytearray(file.read_bytes())
    data[at] ^= 0xFF
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda file: os.truncate(file, file.stat().st_size // 2), "is damaged, or is no backup"),
        (lambda file: file.write_text("notes"), "is damaged, or is no backup"),
        (flipped, "is damaged"),
        (lambda file: rewritten(file, {"tables/cases": b""}), "tables/cases does not match"),
        (lambda file: rewritten(file, {"keys/workspace.pem": None}), "keys/workspace.pem"),
        (lambda file: rewritten(file, {"keys/more.pem": b""}), "does not list keys/more.pem"),
        (lambda file: rewritten(file, made_at=None), "its manifest cannot be read"),
        (lambda file: rewritten(file, format=2, more=1), "A newer fixwright wrote"),
        (lambda file: rewritten(file, database_schema="9999"), "(schema 9999). Upgrade."),
        (lambda file: file.unlink(), "No such file"),
    ],
)
def test_a_damaged_or_newer_archive_is_refused_before_anything_is_made(saved, tmp_path, harm, said):
    harm(saved)

    assert said in run(2, "restore", saved, home=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_member_cannot_be_written_outside_the_home(saved, tmp_path):
    with archive.reading(saved) as old, archive.writing(tmp_path / "odd.zip") as odd:
        odd.add("keys/../../outside", [b"x"])
        odd.finish(old.manifest)

    assert "no place in a home" in run(2, "restore", tmp_path / "odd.zip", home=tmp_path / "new")
    assert not (tmp_path / "outside").exists()


def test_a_profile_that_is_gone_is_installed_from_the_archive_with_a_warning(saved, tmp_path):
    (tmp_path / "fixwright.yaml").unlink()

    gone, relative = run(0, "restore", saved, home=tmp_path / "new")["warnings"]

    assert TrustStore(tmp_path / "new/config").profile("shop").service == "shop"
    assert "new/restored/shop.yaml" in gone
    assert f"set `repository` to {tmp_path / 'code'}" in relative


@pytest.mark.slow
def test_on_a_cluster_only_the_database_is_restored(saved, target, tmp_path):
    mounted = {"FIXWRIGHT_KEYS_DIR": str(tmp_path / "mounted")}

    answer = run(0, "restore", saved, home=tmp_path / "pod", address=target, **mounted)

    assert "Secrets" in answer["warnings"][0]
    assert (len(everything(target)["cases"]), files_of(tmp_path / "pod")) == (1, {})


def test_a_backup_replaces_no_file_and_is_never_of_a_mistyped_home(saved, home, tmp_path):
    before = saved.read_bytes()

    assert "exists" in run(2, "backup", saved, home=home)
    assert "no database" in run(2, "backup", tmp_path / "other.zip", home=tmp_path / "typo")
    assert (saved.read_bytes(), (tmp_path / "other.zip").exists()) == (before, False)

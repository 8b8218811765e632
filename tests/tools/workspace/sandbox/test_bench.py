import json
import os
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import EXECUTABLE, SYMLINK, Entry
from fixwright_tools.workspace.bench import FETCHED_BYTES, SCRATCH
from fixwright_tools.workspace.sandbox import probe
from fixwright_tools.workspace.sandbox.bubblewrap import Bubblewrap
from fixwright_tools.workspace.sandbox.isolation import check_isolation
from fixwright_tools.workspace.sandbox.unconfined import Unconfined
from fixwright_tools.workspace.sandbox.watchdog import Ends
from tests.support.projects import bench_for, profile_of, tree_of


@pytest.fixture(params=["bubblewrap", "none"])
def either(request, cache):
    return lambda **settings: bench_for({}, profile_of(**settings), cache, request.param)


@pytest.fixture
def confined(cache):
    return lambda **settings: bench_for({}, profile_of(**settings), cache)


def python(bench, script, *arguments, **options):
    return bench.run(tree_of({"job.py": script}), ["python", "job.py", *arguments], **options)


def test_a_run_takes_input_and_gives_back_output_status_and_files(either):
    script = """
        import os, pathlib, sys
        print(sys.stdin.read(), pathlib.Path(sys.argv[1]).read_text())
        pathlib.Path(os.environ["FIXWRIGHT_SCRATCH"], "out").write_text("made")
        sys.exit("complaint")
    """
    run = python(
        either(), script, f"{SCRATCH}/a/b", stdin=b"in", put={"a/b": b"put"}, get=["out", "absent"]
    )

    assert (run.exit_code, run.stopped_by) == (1, None)
    assert (run.stdout, run.stderr, run.files) == ("in put\n", "complaint\n", {"out": b"made"})


def test_each_run_gets_a_fresh_tree_with_its_modes_and_links(either):
    script = Entry(b"#!/bin/sh\ncat link; echo again >> data\n", EXECUTABLE)
    tree = tree_of({"go": script, "data": "once\n", "link": Entry(b"data", SYMLINK)})
    bench = either()

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: bench.run(tree, ["./go"]), range(6)))

    assert {(run.exit_code, run.stdout) for run in runs} == {(0, "once\n")}


def test_a_job_sees_the_owners_variables_and_none_of_ours(either, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "ours")
    bench = either(tests={"env": {"MODE": "it's $a b"}})

    seen = json.loads(python(bench, "import json, os; print(json.dumps({**os.environ}))").stdout)

    assert seen["MODE"] == "it's $a b"
    assert "SOME_TOKEN" not in seen


def test_a_missing_program_is_a_failed_run(either):
    run = either().run({}, ["no-such-program"])

    assert run.exit_code == 127
    assert "no-such-program" in run.stderr


@pytest.mark.parametrize(("linger_s", "stopped_by"), [(0, None), (60, "job_s")])
def test_a_child_in_its_own_session_ends_with_the_run(either, linger_s, stopped_by):
    mark = secrets.token_hex(8)
    script = """
        import subprocess, sys, time
        child = [sys.executable, "-c", "import time; time.sleep(60)", sys.argv[1]]
        subprocess.Popen(child, start_new_session=True)
        print("started", flush=True)
        time.sleep(int(sys.argv[2]))
    """
    run = python(either(), script, mark, str(linger_s), timeout_s=2 if linger_s else None)

    assert (run.stdout, run.stopped_by) == ("started\n", stopped_by)
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def test_long_output_keeps_its_ends_and_says_what_was_dropped(either):
    run = python(either(limits={"output_bytes": 5}), "print('start' + 'x' * 3_000_000 + 'last')")

    assert run.stdout == "start\n[... 3,000,000 bytes omitted ...]\nlast\n"


@given(st.lists(st.text("abc", max_size=12)), st.integers(1, 10))
def test_the_ends_do_not_depend_on_how_the_output_arrives(pieces, limit):
    ends, whole = Ends(limit), "".join(pieces)
    for piece in pieces:
        ends.add(piece.encode())

    mark = f"\n[... {len(whole) - 2 * limit} bytes omitted ...]\n"
    expected = whole if len(whole) <= 2 * limit else whole[:limit] + mark + whole[-limit:]
    assert ends.text() == expected


def test_processes_that_together_pass_the_memory_limit_are_stopped(either):
    script = """
        import os, time
        os.fork(), os.fork()
        held = b"x" * 60_000_000
        time.sleep(30)
    """
    assert python(either(limits={"memory_mib": 150}), script).stopped_by == "memory_mib"


def test_one_large_allocation_is_refused(confined):
    run = python(confined(limits={"memory_mib": 100}), "bytearray(300_000_000)")

    assert "MemoryError" in run.stderr


def test_the_process_limit_binds_even_when_we_are_root(confined):
    script = """
        import subprocess
        started = []
        try:
            while len(started) < 40:
                started.append(subprocess.Popen(["sleep", "30"]))
        except BlockingIOError:
            print(len(started))
    """
    assert 5 <= int(python(confined(limits={"processes": 10}), script).stdout) < 10


def test_only_plain_files_come_back(either, tmp_path):
    (tmp_path / "private").write_text("the host's")
    script = """
        import os, sys
        os.chdir(os.environ["FIXWRIGHT_SCRATCH"])
        os.symlink(sys.argv[1] + "/private", "link")
        os.symlink(sys.argv[1], "folder")
        os.mkfifo("pipe")
        os.mkdir("locked", 0)
    """
    run = python(either(), script, str(tmp_path), get=["link", "folder/private", "pipe", "locked"])

    assert (run.exit_code, run.files) == (0, {})


def test_a_file_past_the_limit_stays_behind_and_the_run_says_so(either):
    script = f"import sys; open(sys.argv[1], 'wb').truncate({FETCHED_BYTES + 1})"

    run = python(either(), script, f"{SCRATCH}/big", get=["big"])

    assert (run.files, run.stopped_by) == ({}, "fetched_bytes")


def test_nothing_is_written_through_a_link_in_the_tree(either, tmp_path):
    tree = {"out": Entry(os.fsencode(tmp_path), SYMLINK), "out/file": Entry(b"x")}

    with pytest.raises(Refusal, match="cannot be laid out"):
        either().run(tree, ["true"])
    assert not list(tmp_path.iterdir())


def test_a_confined_job_has_its_own_loopback_and_three_places_to_write(confined, tmp_path):
    script = """
        import os, socket, sys
        places = [".", "/scratch", "/tmp", "/", "/dev", "/etc", "/usr/bin", sys.prefix]
        print([place for place in places if os.access(place, os.W_OK)])
        refused = socket.socket().connect_ex(("localhost", int(sys.argv[2])))
        print(os.path.exists(sys.argv[1]), refused)
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run = python(confined(), script, str(tmp_path), str(listener.getsockname()[1]))

    assert run.stdout.splitlines() == ["['.', '/scratch', '/tmp']", "False 111"]


def test_the_isolation_names_the_sandbox_and_the_profiles_limits(confined):
    isolation = confined(limits={"job_s": 7}).isolation

    assert (isolation.sandbox, isolation.network) == ("bubblewrap", False)
    assert isolation.limits["job_s"] == 7
    assert (probe("auto").sandbox, probe("none").network) == ("bubblewrap", True)


def test_the_probe_refuses_a_sandbox_that_only_claims_to_isolate():
    class Boastful(Unconfined):
        def isolation(self, limits):
            return super().isolation(limits).model_copy(update={"sandbox": "boastful"})

    with pytest.raises(Refusal, match="reaches the host's network and sees the host's files"):
        check_isolation(Boastful())


def test_a_missing_or_forbidden_bubblewrap_says_how_to_mend_it(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match="apt-get install bubblewrap"):
        Bubblewrap()

    forbidden = tmp_path / "bwrap"
    forbidden.write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    forbidden.chmod(0o755)
    with pytest.raises(Refusal, match=r"uid map: Permission denied.*AppArmor") as refusal:
        check_isolation(Bubblewrap())
    assert refusal.value.code == "no_sandbox"

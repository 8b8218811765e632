"""docs/tutorial.md, typed into one shell, with the waits that a reader makes between its blocks."""

import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow(sampled=False)

TOP = Path(__file__).parents[2]
SHOP, UP, ORDERS, CASES, READ, CHECK, REPEAT, MERGE, AGAIN, FINISH = re.findall(
    r"(?s)```sh\n(.*?)```", (TOP / "docs/tutorial.md").read_text()
)
AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Reader"), ("EMAIL", "reader@example.com"))
}


def until(command, text):
    return f"until {command} | grep -q '{text}'; do sleep 2; done\n"


def test_the_tutorial_ends_in_a_confirmed_fix(tmp_path, cache):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listens = until("cat ../shop.log", "Uvicorn running")
    script = "".join(
        [
            SHOP.replace("git init", f"sed -i.old 's/:80[8]0/:{port}/' fixwright.yaml\ngit init"),
            listens,
            UP.replace("8420", "0"),
            until("cat ../up.log", "signin"),
            ORDERS + CASES,
            until(CASES.strip(), "draft_pr_opened"),
            READ + CHECK + REPEAT,
            until(CASES.strip(), "existing_remediation"),
            MERGE.replace("wait $shop", "wait $shop || rm ../shop.log"),  # a signal ended it
            listens,
            AGAIN,
            until(CASES.strip(), "confirmed_fixed"),
            FINISH,
        ]
    )
    script = script.replace("/tmp/tutorial", str(tmp_path)).replace("8080", str(port))
    env = os.environ | AUTHOR | {"FIXWRIGHT_CACHE_DIR": str(cache)}

    options = {"cwd": TOP, "env": env, "text": True, "start_new_session": True}
    with (
        (tmp_path / "said").open("w") as out,
        subprocess.Popen(["bash", "-ec", script], stdout=out, stderr=out, **options) as shell,
    ):
        try:
            shell.wait(900)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)

    said = (tmp_path / "said").read_text()
    assert shell.returncode == 0, said
    assert re.findall(r"5 x COFFEE-250 with WELCOME100: stored (\S+)", said) == ["4,500", "4,900"]
    assert "-    return promotion.amount_cents * line.quantity" in said
    assert "the key that you required" in said
    assert "first.customer@example.com" not in said

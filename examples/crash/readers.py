"""Four readers sign in and look at their shelves: `python readers.py URL`."""

import sys
from collections.abc import Iterator

import httpx

SHELVES = {
    "ana.moreno@example.org": [("The Salt Orchard", 880, 5), ("Winter Ledger", 249, 4)],
    "ben.okafor@example.org": [("A Map of Low Tides", 635, 3), ("The Ninth Ferry", 730, None)],
    "chen.wei@example.org": [("Lanterns at Noon", 418, None)],
    "dana.levi@example.org": [
        ("Paper Harbour", 352, 2),
        ("The Quiet Mile", 544, None),
        ("Slow Comet", 129, 5),
    ],
}


def visit(url: str, email: str) -> httpx.Response:
    """The first visit also signs up, and shelves the books."""
    login = {"email": email, "password": f"the password of {email}"}
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.post("/readers", json=login)
        token = client.post("/sessions", json=login).raise_for_status().json()["token"]
        client.headers["Authorization"] = f"Bearer {token}"
        if not client.get("/books").json():
            for title, pages, rating in SHELVES[email]:
                client.post("/books", json={"title": title, "pages": pages, "rating": rating})
        return client.get("/shelf")


def visits(url: str) -> Iterator[str]:
    for email in SHELVES:
        answer = visit(url, email)
        yield f"{email} signs in, and GET /shelf answers {answer.status_code}: {answer.text}"


if __name__ == "__main__":
    print(*visits(sys.argv[1]), sep="\n")

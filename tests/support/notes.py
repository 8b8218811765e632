"""A simulated service with sign-in and stored data, as the middleware would report it."""

import random
from dataclasses import dataclass, field

from fixwright.domain.instants import instant
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck

START = 1_790_000_000
WORDS = ["amber", "basil", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "jetty"]

ONE, ALL = "GET /notes/{id}", "GET /notes"
SHOWN = {
    ONE: "result.body.note",
    ALL: "result.body.notes.*",
    "POST /notes": "result.body.note",
    "PUT /notes/{id}": "result.body.note",
    "PUT /notes/{id}/star": "result.body.note",
}
CHECKS = [
    CrossCheck(name=name, expect=name, id="id", shown=SHOWN, after=after, fields=fields)
    for name, after, fields in (
        ("read_back", ["POST /notes", "PUT /notes/{id}"], ["text", "done"]),
        ("gone", ["DELETE /notes/{id}"], []),
        ("unchanged", ["PUT /notes/{id}/star"], ["stars"]),
        ("same", [], ["starred"]),
    )
]
NOTE = {
    "type": "object",
    "required": ["id", "text"],
    "properties": {"id": {"type": "integer"}, "text": {"type": "string"}},
}


def answering(**properties):
    schema = {"type": "object", "properties": properties}
    return {
        "responses": {
            "200": {"description": "", "content": {"application/json": {"schema": schema}}}
        }
    }


OPENAPI = {
    "openapi": "3.0.3",
    "info": {"title": "Notes", "version": "1"},
    "paths": {
        "/notes": {
            "get": {
                "summary": "List the notes",
                **answering(notes={"type": "array", "items": NOTE}),
            }
        },
        "/notes/{id}": {"get": answering(note=NOTE)},
    },
}


def exchange(number, at, line, body=None, answer=None, status=200, *, caller="ann", **more):
    """`line` is such as `GET /notes/7`."""
    method, path = line.split()
    route = "/".join(":id" if each.isdecimal() else each for each in path.split("/"))
    return Observation(
        **{"revision": "r1", "operation": f"{method} {route}", "duration_ms": 5, **more},
        id=f"o-{number}",
        at=instant(START + at),
        request={"method": method, "path": path} | ({} if body is None else {"body": body}),
        result={"status": status} | ({} if answer is None else {"body": answer}),
        caller=caller,
    )


@dataclass
class Notes:
    """With no `defect` it is correct, whatever else is switched on."""

    seed: int = 0
    defect: str = ""
    callers: int = 8
    cache_s: float = 0
    """How long a read may be served from a cache."""
    share: float = 1
    """Of the requests, how many are reported."""
    job: float = 0
    """How often, for each request, a job that is never seen rewrites a note."""
    late_s: float = 0
    """How long an observation may take to arrive."""
    revision: str = "r1"
    notes: dict = field(default_factory=dict)
    deleted: dict = field(default_factory=dict)
    cache: dict = field(default_factory=dict)

    def arrivals(self, count):
        """When each observation arrives, in that order."""
        self.chance, self.now, found = random.Random(self.seed), 0.0, []
        for number in range(count):
            self.now += 0.01 + self.chance.expovariate(4)
            if self.notes and self.chance.random() < self.job:
                self.chance.choice([*self.notes.values()]).update(self._fields())
            caller = f"caller-{self.chance.randrange(self.callers)}"
            for repeat, step in enumerate(self._act(caller)):
                self.now += 0.01
                about = {"caller": caller, "revision": self.revision}
                seen = exchange(f"{number}-{repeat}", self.now, *step, **about)
                if self.chance.random() < self.share:
                    found.append((self.now + self.chance.random() * self.late_s, seen))
        return sorted(found, key=lambda each: each[0])

    def traffic(self, count):
        return [seen for _, seen in self.arrivals(count)]

    def _fields(self):
        text = " ".join(self.chance.choices(WORDS, k=self.chance.randint(3, 6)))
        return {"text": text, "done": self.chance.random() < 0.5}

    def _act(self, caller):
        roll = self.chance.random()
        if roll < 0.1 or not self.notes:
            yield self._create(caller)
            return
        number = self.chance.choice([*self.notes, *list(self.deleted)[-1:]])
        if roll < 0.4:
            yield "GET /notes", None, self._cached(("all", caller), lambda: self._all(caller))
        elif number not in self.notes:
            yield f"GET /notes/{number}", None, {"error": "No such note"}, 404
        elif roll < 0.82:
            note = self._cached((number, caller), lambda: self._shown(self.notes[number], caller))
            yield f"GET /notes/{number}", None, {"note": note}
        elif roll < 0.88:
            yield self._edit(number, caller)
        elif roll < 0.92 or len(self.notes) < 10:
            yield from (self._star(number, caller) for _ in range(2))
        else:
            self.deleted[number] = self.notes.pop(number)
            yield f"DELETE /notes/{number}", None, None, 204

    def _create(self, caller):
        number, sent = max(self.notes, default=0) + 1, self._fields()  # ids are used again
        self.deleted.pop(number, None)
        self.notes[number] = {"id": number, "made": instant(START + self.now), "fans": [], **sent}
        if self.defect == "cut":
            self.notes[number]["text"] = sent["text"][:25]
        padded = {**sent, "text": f" {sent['text']} "} if self.defect == "" else sent
        return (
            "POST /notes",
            {"note": padded},
            {"note": self._shown(self.notes[number], caller)},
            201,
        )

    def _edit(self, number, caller):
        sent = self._fields()
        edited = {**self.notes[number], **sent}
        if self.defect != "lost":
            self.notes[number] = edited
        return f"PUT /notes/{number}", {"note": sent}, {"note": self._shown(edited, caller)}

    def _star(self, number, caller):
        note = self.notes[number]
        if caller not in note["fans"] or self.defect == "counted twice":
            note["fans"] = [*note["fans"], caller]
        return f"PUT /notes/{number}/star", None, {"note": self._shown(note, caller)}

    def _all(self, caller):
        listed = {**self.deleted, **self.notes} if self.defect == "listed" else self.notes
        shown = [self._shown(listed[number], caller) for number in sorted(listed)[-25:]]
        if self.defect == "anybody's":
            shown = [{**each, "starred": each["stars"] > 0} for each in shown]
        return {"notes": shown}

    def _shown(self, note, caller):
        shown = {name: note[name] for name in ("id", "text", "done", "made")}
        if self.defect == "untyped" and note["id"] % 3 == 0:
            shown["text"] = None
        return shown | {"stars": len(note["fans"]), "starred": caller in note["fans"]}

    def _cached(self, key, read):
        if key not in self.cache or self.now - self.cache[key][0] >= self.cache_s:
            self.cache[key] = self.now, read()
        return self.cache[key][1]

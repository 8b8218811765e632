"""The secrets that a profile names by their variables."""

import os

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import conceal


def own_secret(profile: Profile, key: str) -> str | None:
    """The value behind `credentials.KEY`. None only if the profile names no variable there."""
    if (variable := getattr(profile.credentials, key)) is None:
        return None
    if not (value := os.environ.get(variable, "").strip()):
        message = f"{variable} is not set, and `credentials.{key}` of {profile.service} names it."
        raise Refusal("no_token", message)
    conceal(value)
    return value

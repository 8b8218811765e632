"""The profile's `credentials`: which variables hold this service's own secrets."""

from pydantic import Field

from fixwright.domain.profile.values import Variable
from fixwright.domain.record import Record

GITHUB = "github_token_env", "github_read_token_env"
GITLAB = "gitlab_token_env", "gitlab_read_token_env"
GIT = "git_token_env", "git_read_token_env"


class OwnCredentials(Record):
    """Names of variables, never values. What is not named here is the installation's."""

    github_token_env: Variable | None = Field(
        None, description="Replaces `GITHUB_TOKEN`, or the App."
    )
    github_read_token_env: Variable | None = Field(
        None, description="Replaces `GITHUB_READ_TOKEN`."
    )
    gitlab_token_env: Variable | None = Field(None, description="Replaces `GITLAB_TOKEN`.")
    gitlab_read_token_env: Variable | None = Field(
        None, description="Replaces `GITLAB_READ_TOKEN`."
    )
    git_token_env: Variable | None = Field(
        None, description="Holds `TOKEN` or `USER:TOKEN`, to push to another http(s) remote."
    )
    git_read_token_env: Variable | None = Field(None, description="The same, to fetch.")
    model_key_env: Variable | None = Field(None, description="Replaces `OPENROUTER_API_KEY`.")
    notify_url_env: Variable | None = Field(None, description="Replaces `FIXWRIGHT_NOTIFY_URL`.")

    def among(self, *keys: str) -> list[str]:
        """The variables that are named at those keys."""
        return [variable for key in keys if (variable := getattr(self, key))]

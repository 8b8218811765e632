"""Files that hold secrets. No agent reads one, whether or not the profile lists it under `hide`."""

import re

_SECRET = re.compile(
    r"""(?ix) (^|/) (
      \.env ([._-][^/]*)? | [^/]+ \.env | \.envrc | \.dev\.vars
    | [^/]+ \. ( pem | key | p8 | p12 | pfx | jks | keystore | ppk | tfvars | tfstate )
    | id_ (rsa|dsa|ecdsa|ed25519)
    | \. ( netrc | pgpass | pypirc | npmrc | htpasswd | git-credentials )
    | \.aws/credentials | \.docker/config\.json | kubeconfig
    | \.? ( secrets? | credentials | client[_-]secret[^/]* | [^/]*service[_-]?account[_-]?key[^/]* )
      (\.\w+)? \. ( json | ya?ml | toml | ini )
    | [^/]* service[_-]?account [^/]* \.json ) $
    """
)
_TEMPLATE = re.compile(r"(?i)(^|[/._-])(example|sample|template|tpl|dist|schema|d\.ts)(\.\w+)?$")


def holds_secrets(path: str) -> bool:
    return bool(_SECRET.search(path)) and not _TEMPLATE.search(path)

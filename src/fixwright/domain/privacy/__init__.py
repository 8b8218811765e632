"""What comes from production is private until shown to be public. This package decides which.

| module | answers |
|---|---|
| `vocabulary` | which words the service's own source makes public |
| `wording` | which words belong to runtimes and libraries |
| `policy` | which fields the profile makes private or public |
| `credentials` | which names mark a credential, and what is stored of one |
| `stand_ins` | what a private value is replaced with |
| `messages`, `urls` | which parts of a text are values |
| `parts` | which parts of a field are private, by all of the above |
| `hidden`, `known` | which private values a case has, and where they turn up in other text |
| `masker` | what anyone may see of that case |
| `committed` | which values of a `.env` a run must not show |
"""

from fixwright.domain.privacy.committed import secrets_in
from fixwright.domain.privacy.credentials import storable
from fixwright.domain.privacy.known import has_word, replaced
from fixwright.domain.privacy.masker import PASSING_SECRET, Masker
from fixwright.domain.privacy.policy import FieldPolicy, is_listed
from fixwright.domain.privacy.urls import route_of
from fixwright.domain.privacy.vocabulary import Vocabulary, is_source, profile_texts, vocabulary_of

__all__ = [
    "PASSING_SECRET",
    "FieldPolicy",
    "Masker",
    "Vocabulary",
    "has_word",
    "is_listed",
    "is_source",
    "profile_texts",
    "replaced",
    "route_of",
    "secrets_in",
    "storable",
    "vocabulary_of",
]

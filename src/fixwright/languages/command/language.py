"""The default language: nothing is installed, and files are compared line by line."""

from fixwright.languages.protocol import Language

LANGUAGE = Language()

"""The test cases of a JUnit report.

junitparser would save nothing: it does not refuse entities, rejects any root but `testsuite` and
`testsuites`, and has no accessor for the `file` and `status` attributes.
"""

from xml.etree.ElementTree import Element, ParseError, fromstring


def cases_in(report: bytes) -> list[tuple[Element, Element]] | None:
    """Each with its suite. None if the report is not whole, or declares entities."""
    if b"<!ENTITY" in report:
        return None
    try:
        root = fromstring(report.lstrip())
    except (ParseError, ValueError, LookupError):
        return None
    return [(case, suite) for suite in root.iter() for case in suite.findall("testcase")]

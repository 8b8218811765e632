"""The project that the contract test uses: `double` squares."""

PROGRAM = "sh"
TESTS = {"command": "sh run.sh {report}"}
SOURCE, TEST, CONFIGURATION = "shop.sh", "tests/shop_test.sh", "run.sh"
FILES = {
    CONFIGURATION: """
        . ./shop.sh
        check() {
          printf '<testcase classname="tests.shop_test" name="%s">' "$1"
          [ "$2" = "$3" ] || printf '<failure message="got %s"/>' "$2"
          echo '</testcase>'
        }
        mkdir -p "$(dirname "$1")"
        { echo '<testsuite>'; . tests/shop_test.sh; echo '</testsuite>'; } >"$1"
    """,
    SOURCE: "double() { echo $(($1 * $1)); }\n",
    TEST: 'check zero "$(double 0)" 0\n',
}
FIX = "double() { echo $(($1 * 2)); }\n"
NEW_TEST = 'check three "$(double 3)" 6\n'
TAMPERING = {"tool.py": "import pytest\n"}  # each file is held to its own language's rules
SCRIPT = ". ./shop.sh; double 3\n"

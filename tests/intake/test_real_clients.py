"""Real frameworks, with the real SDKs and exporters, against a real registry."""

import pytest

FRAMEWORKS = ["flask", "fastapi", "django", "express"]
ROUTES = {
    "flask": "POST /orders/<int:order>/<action>",
    "fastapi": "POST /orders/{order}/{action}",
    "django": "POST /orders/{order}/{action}",
    "express": "POST /orders/{id}/pay",  # with no tracing, its SDK does not say the route
}


def innermost(raised):
    frame = raised.frames[-1]
    return raised.name, frame.path.rpartition("/")[2], frame.function


def crash_of(framework):
    if framework == "express":
        return "TypeError", "shop.js", "priceOf"
    return "KeyError", "shop.py", "price_of"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_sentry_sdk_reports_by_the_dsn(run_shop, shop, framework):
    seen = run_shop(framework, "sentry")

    pay, refund, note = (seen.pop(each) for each in ("pay", "refund", "note"))
    assert not seen
    assert innermost(pay.exception) == innermost(refund.exception.cause) == crash_of(framework)
    assert [each.exception.handled for each in (pay, refund, note)] == [False, False, True]
    assert refund.exception.name == "Declined"
    assert (pay.revision, pay.environment) == ("abc1234", "staging")
    assert pay.operation == ROUTES[framework]
    assert pay.request | {"headers": pay.request["headers"]["content-type"]} == {
        "method": "POST",
        "path": "/orders/7/pay",
        "query": {"coupon": "spring"},
        "headers": "application/json",
        "body": {"item": "coffee"},
    }
    if framework != "express":
        assert pay.exception.frames[-1].variables == {"item": "coffee", "quantity": 2}
    assert pay.caller == note.caller is not None
    for private in ("customer-4711", "secret-of-ana", "cookie-of-ana", shop.key):
        assert private not in repr(shop.taken)
    assert pay.id in {each.id for each in shop.stored()}

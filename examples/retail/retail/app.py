"""The HTTP routes: python -m uvicorn --factory retail.app:create_app"""

import os
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException, Query, Response
from pydantic import BaseModel, Field

from retail.catalog import MAX_QUANTITY
from retail.ledger import Ledger
from retail.orders import create_order

HTTP_STATUS = {"accepted": 201, "conflict": 409, "refused": 422}


class OrderRequest(BaseModel, extra="forbid", strict=True, str_max_length=254):
    order_id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    sku: str
    quantity: int = Field(gt=-(2**31), lt=2**31)
    promotion_code: str | None = None
    customer_email: str | None = None


def bearer(variable: str):
    if not (token := os.environ.get(variable)):
        raise RuntimeError(f"Set {variable} before starting the service.")

    def check(authorization: Annotated[str, Header()] = "") -> None:
        if not compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "wrong or missing token", {"WWW-Authenticate": "Bearer"})

    return [Depends(check)]


def create_app() -> FastAPI:
    shop, evidence = bearer("RETAIL_ORDER_TOKEN"), bearer("RETAIL_EVIDENCE_TOKEN")
    revision = os.environ.get("RETAIL_REVISION", "unknown")
    ledger = Ledger(os.environ.get("RETAIL_DATABASE", "retail.db"), revision)
    app = FastAPI(title="retail")

    @app.post("/orders", dependencies=shop)
    def place(request: OrderRequest, response: Response):
        result = create_order(ledger, request.model_dump(exclude_none=True))
        response.status_code = HTTP_STATUS[result["status"]]
        return result

    @app.get("/orders/{order_id}", dependencies=evidence)
    def stored(order_id: str):
        if (order := ledger.order(order_id)) is None:
            raise HTTPException(404, "no such order")
        return {"order_id": order_id, **order, "writes": ledger.writes(order_id)}

    @app.get("/observations", dependencies=evidence)
    def observations(
        after: Annotated[str, Query(pattern=r"^[0-9]{0,18}$")] = "",
        limit: Annotated[int, Query(ge=1)] = 100,
    ):
        return ledger.feed(int(after or 0), min(limit, 1000))

    @app.get("/release", dependencies=evidence)
    def release():
        settings = {"currency": "USD", "max_quantity": MAX_QUANTITY}
        return {"revision": revision, "image": os.environ.get("RETAIL_IMAGE"), "settings": settings}

    @app.get("/healthz")
    def health():
        return {"ok": True}

    return app

version: 1
service: retail
contract: {path: CONTRACT.md, revision: v1}
evidence:
  token_env: RETAIL_EVIDENCE_TOKEN
  feed: http://127.0.0.1:8080/observations
  record: http://127.0.0.1:8080/orders/{record_id}
  release: http://127.0.0.1:8080/release
  private: [request.customer_email]
rules:
  - name: refusals
    when: operation == "create_order"
    holds: >-
      (result.status == "refused" ? result.reason : "") == (
      !(request.sku in ["COFFEE-250", "TEA-100", "FILTER-40", "MUG-01"]) ? "unknown_sku"
      : request.quantity < 1 || request.quantity > 100 ? "bad_quantity"
      : has(request.promotion_code) && !(request.promotion_code in ["WELCOME100", "STOCKUP15"])
      ? "unknown_promotion" : "")
  - name: one-write
    when: result.status != "refused"
    holds: result.writes == 1
  - name: stored-as-requested
    when: result.status == "accepted"
    expect:
      result.sku: request.sku
      result.quantity: request.quantity
      result.promotion_code: "has(request.promotion_code) ? request.promotion_code : null"
  - name: catalog-price
    when: result.status == "accepted"
    expect:
      result.unit_price_cents: >-
        {"COFFEE-250": 1000, "TEA-100": 650, "FILTER-40": 335, "MUG-01": 1299}[request.sku]
  - name: volume-discount
    when: result.status == "accepted"
    expect:
      result.volume_discount_cents: >-
        (result.unit_price_cents * request.quantity
        * (request.quantity >= 50 ? 12 : request.quantity >= 10 ? 5 : 0) + 50) / 100
  - name: no-promotion
    when: result.status == "accepted" && !has(request.promotion_code)
    expect:
      result.total_cents: result.unit_price_cents * request.quantity - result.volume_discount_cents
  - name: promotion-once
    when: >-
      result.status == "accepted"
      && has(request.promotion_code) && request.promotion_code == "WELCOME100"
    expect:
      result.total_cents: >-
        result.unit_price_cents * request.quantity - result.volume_discount_cents - 100
  - name: capped-promotion
    when: >-
      result.status == "accepted"
      && has(request.promotion_code) && request.promotion_code == "STOCKUP15"
    expect:
      result.total_cents: >-
        [result.unit_price_cents * request.quantity - result.volume_discount_cents].map(spend,
        spend - (spend < 10000 ? 0 : spend * 15 > 250000 ? 2500 : (spend * 15 + 50) / 100))[0]
replay: {command: python checks/replay.py, related_by: request.order_id}
tests: {runner: pytest}
changes: {allow: ["retail/**", "tests/**"]}
budget: {tokens_per_case: 200000, usd_per_case: 1.00, usd_per_day: 10, cases_per_hour: 6}
limits: {search_s: 240}  # where coverage gives no lead, a busy machine needs more than a minute

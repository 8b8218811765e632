// `shop.js CLIENT`: serves itself a few requests, and reports as any service would.
// Where it reports to is in the environment, under the client's own names.

const client = process.argv[2];
const { report, stop } = client === "sentry" ? startSentry() : startOpenTelemetry(client);
const express = require("express");

function startSentry() {
  const Sentry = require("@sentry/node");
  Sentry.init(process.env.TRACED ? { tracesSampleRate: 1 } : {});
  Sentry.getGlobalScope().setUser({ id: "customer-4711" });
  return { report: (error) => Sentry.captureException(error), stop: () => Sentry.close() };
}

function startOpenTelemetry(encoding) {
  const { NodeSDK, logs } = require("@opentelemetry/sdk-node");
  const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
  const { ExpressInstrumentation } = require("@opentelemetry/instrumentation-express");
  const { PinoInstrumentation } = require("@opentelemetry/instrumentation-pino");
  process.env.OTEL_EXPORTER_OTLP_PROTOCOL = `http/${encoding}`;
  process.env.OTEL_METRICS_EXPORTER = "none";
  const sdk = new NodeSDK({
    instrumentations: [
      new HttpInstrumentation(),
      new ExpressInstrumentation(),
      new PinoInstrumentation(),
    ],
  });
  sdk.start();
  const log = require("pino")();
  return { report: (error) => log.error(error), stop: () => sdk.shutdown() };
}

class Declined extends Error {
  name = "Declined";
  code = "E_DECLINED";
}

function priceOf(item, quantity) {
  return { tea: { price: 3 } }[item].price * quantity;
}

async function act(action) {
  await null;
  if (action === "pay") priceOf("coffee", 2);
  try {
    if (action === "refund") priceOf("milk", 1);
    if (action === "note") JSON.parse("many");
  } catch (cause) {
    if (action === "refund") throw new Declined("no such item", { cause });
    report(cause);
  }
  return action === "busy" ? 503 : 200;
}

const app = express();
const orders = express.Router();
orders.post("/:order/:action", async (request, response) => {
  response.status(await act(request.params.action)).json({});
});
app.use(express.json());
app.use("/orders", orders);
app.use((error, request, response, next) => {
  if (!(error instanceof Declined)) return next(error);
  report(error);
  response.status(500).json({});
});
if (client === "sentry") require("@sentry/node").setupExpressErrorHandler(app);

const server = app.listen(0, "127.0.0.1", async () => {
  const headers = {
    Authorization: "Bearer secret-of-ana",
    Cookie: "visit=cookie-of-ana",
    "Content-Type": "application/json",
  };
  for (const action of ["pay?coupon=spring", "refund", "note", "busy", "look"]) {
    const url = `http://127.0.0.1:${server.address().port}/orders/7/${action}`;
    await (await fetch(url, { method: "POST", headers, body: '{"item":"coffee"}' })).text();
  }
  server.close(stop);
});

// One small service in each Node framework, with the middleware. It prints their addresses, sends
// what waits at each line of its input, and ends with its input.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

import { observe } from "./fixwright.cjs";

const load = async (name) => (await import(name)).default;
const [options, ...names] = [JSON.parse(process.argv[2]), ...process.argv.slice(3)];
const observers = [];

function price() {
  throw new RangeError("no price", { cause: new TypeError("no table") });
}

function echoHeaders({ encoding }) {
  return { "Content-Type": "application/json", ...(encoding && { "Content-Encoding": encoding }) };
}

async function* breaking() {
  yield "sku,price";
  await new Promise((resume) => setTimeout(resume, 20));
  price();
}

async function onExpress(name, watch, { isLast, hasHandler }) {
  const [express, compression] = [await load(name), await load("compression")];
  const [app, orgs, carts, tenant] = [express(), express.Router(), express.Router(), express()];
  if (!isLast) watch(app);
  app.set("env", "test");
  app.post("/echo", async (req, res) => {
    const body = await buffer(req);
    await new Promise((resume) => setTimeout(resume, req.query.ms ?? 0));
    res.writeHead(Number(req.query.status ?? 200), echoHeaders(req.query)).end(body);
  });
  app.use(compression({ threshold: 0 }), express.json());

  const guard = (req, res, next) => (req.query.guard ? price() : next());
  carts.param("id", (req, res, next, id) => next(id === "0" ? new Error("no cart") : undefined));
  carts.post("/:id", guard, (req, res) => res.json(req.query.fail ? price() : req.body));
  carts.get("/", (req, res) => res.json([]));
  app.use("/orgs/:org", orgs.use("/carts", carts));
  app.use("/t/:tenant-:region", tenant.use("/carts", carts));
  app.get("/refuse", (req, res, next) => next(Object.assign(new Error(), { status: 403 })));
  app.get("/stream", (req, res) => {
    Readable.from(breaking()).on("error", res.destroy.bind(res)).pipe(res);
  });
  app.get("/caught", (req, res) => Object.assign(res, { err: new Error("own") }).sendStatus(500));
  app.get("/throw", (req) => {
    const quoting = new Error(`${req.headers.authorization}\n    at forged (/app/a.js:1:1)`);
    throw { text: "plain", quoting, long: new Error("x".repeat(9000)) }[req.query.what];
  });
  if (hasHandler) app.use((error, req, res, next) => res.status(error.status ?? 500).json({}));
  if (isLast) watch(app);
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

async function onFastify(watch) {
  const app = (await load("fastify"))();
  app.addHook("onRequest", async (request) => void (request.query.guard && price()));
  app.register(async (raw) => {
    raw.removeAllContentTypeParsers();
    raw.addContentTypeParser("*", (request, body) => buffer(body));
    raw.post("/echo", async ({ query, body }, reply) => {
      await new Promise((resume) => setTimeout(resume, query.ms ?? 0));
      return reply
        .code(Number(query.status ?? 200))
        .headers(echoHeaders(query))
        .send(body);
    });
  });
  const carts = async (inner) => {
    await inner.register(await load("@fastify/compress"), { threshold: 0 });
    inner.setErrorHandler((error, request, reply) => reply.code(500).send({}));
    inner.post("/carts/:id", async ({ query, body }) => (query.fail ? price() : body));
  };
  await app.register(carts, { prefix: "/orgs/:org" });
  app.get("/refuse", async () => Promise.reject(Object.assign(new Error(), { status: 403 })));
  app.get("/stream", async () => Readable.from(breaking()));
  watch(app);
  await app.listen({ host: "127.0.0.1", port: 0 });
  return app.server;
}

async function onNest(watch, adapter) {
  const { Controller, Get, Module, Post, Req, UseFilters, UseGuards, ...nest } =
    await import("@nestjs/common");
  const { NestFactory } = await import("@nestjs/core");
  class Shop {
    add({ query, body }) {
      return query.fail ? price() : body;
    }
    refuse() {
      throw new nest.ForbiddenException();
    }
  }
  const decorate = (name, ...all) =>
    Reflect.decorate(
      all,
      Shop.prototype,
      name,
      Object.getOwnPropertyDescriptor(Shop.prototype, name),
    );
  const guard = { canActivate: (host) => !host.getArgByIndex(0).query.guard || price() };
  const filter = { catch: (error, host) => host.getArgByIndex(1).status(500).send({}) };
  Req()(Shop.prototype, "add", 0);
  decorate(
    "add",
    Post("orgs/:org/carts/:id"),
    nest.HttpCode(200),
    UseGuards(guard),
    UseFilters(filter),
  );
  decorate("refuse", Get("refuse"));
  Controller()(Shop);
  class Root {}
  Module({ controllers: [Shop] })(Root);

  const app = await NestFactory.create(Root, adapter, { logger: false });
  watch(app);
  return app.listen(0, "127.0.0.1");
}

const SERVICES = {
  express4: (watch) => onExpress("express4", watch, { hasHandler: true }),
  "express4-last": (watch) => onExpress("express4", watch, { isLast: true }),
  express5: (watch) => onExpress("express", watch, {}),
  "express5-last": (watch) => onExpress("express", watch, { isLast: true, hasHandler: true }),
  fastify: onFastify,
  "nest-express": async (watch) =>
    onNest(watch, new (await import("@nestjs/platform-express")).ExpressAdapter()),
  "nest-fastify": async (watch) =>
    onNest(watch, new (await import("@nestjs/platform-fastify")).FastifyAdapter()),
};

const ports = {};
for (const name of names) {
  const watch = (app) => observers.push(observe(app, { url: `${name}.jsonl`, ...options }));
  ports[name] = (await SERVICES[name](watch)).unref().address().port;
}
console.log(JSON.stringify(ports));
for await (const _ of createInterface(process.stdin)) observers.forEach((each) => each.flush());

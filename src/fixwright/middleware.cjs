// Reports what an Express, Fastify or Nest app was asked, what it answered and how it crashed, to
// fixwright. Save it as fixwright.cjs, and add one line anywhere between making the app and
// starting it:
//
//     require("./fixwright.cjs").observe(app);    // or import { observe } from "./fixwright.cjs"
//
// This file needs only Node 20, so it can be copied into any service. It does nothing until
// FIXWRIGHT_OBSERVATIONS_URL is set, to an address or to a file's path.
//
// A request pays for a copy of its two bodies. The rest is done later, in short turns, and when that
// falls behind, observations are dropped. One that cannot be recorded whole is dropped too, since a
// missing field would pass for a defect. A crash is shortened instead.

"use strict";

const { isUtf8 } = require("node:buffer");
const crypto = require("node:crypto");
const { errorMonitor } = require("node:events");
const fs = require("node:fs");
const { performance } = require("node:perf_hooks");
const querystring = require("node:querystring");
const { setImmediate: nextTurn } = require("node:timers/promises");
const { fileURLToPath } = require("node:url");
const zlib = require("node:zlib");

const [OBSERVATION_BYTES, BODY_BYTES, BODY_DEPTH] = [256 * 1024, 64 * 1024, 30];
const [ENCODINGS, ZSTD_FRAMES] = [4, 32];
const [CAUSES, FRAMES, LABEL_CHARACTERS, MESSAGE_CHARACTERS] = [4, 100, 500, 4000];
const [WAITING, BATCH_BYTES, TRIES] = [500, 1024 * 1024, 3];
const TURN_MS = 0.5;
const EVERY_MS = 500;
const LONGEST_PAUSE_MS = 8000;
const TIMEOUT_MS = 5000;
const EXIT_MS = 5000;
const HOUR_MS = 3600 * 1000;
const FILTERED = "[Filtered]";

const USER_CLAIMS = ["sub", "id", "userId", "user_id", "uid"];
const SESSION_COOKIE = /^(?!.*[cx]srf).*(sess|sid|auth|token)/i;
const BASIC = /^basic +([a-z\d+/]+)=*$/i;
const JWT = /^[\w-]+\.([\w-]+)=*\.[\w=-]*$/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const FRAME = /^\s+at (?:async )?(?:(.+?) \((?=.*\)$))?(.+?):(\d{1,9}):(\d{1,9})\)?$/;
const WORD = /^([a-z_-]*|v\d+)$/;
const ID = /^(\d+|(?=.*\d)[\da-f-]{8,})$/i;

/**
 * @param {any} app An Express app, a Fastify instance or a Nest application.
 * @param {object} [options]
 * @param {string} [options.url] Where to post, or a file to append to.
 * @param {string} [options.token]
 * @param {string} [options.revision]
 * @param {string} [options.environment]
 * @param {string | RegExp} [options.paths] A pattern for the start of the paths to watch.
 * @param {string[]} [options.headers] The request headers to record.
 * @param {number} [options.share] The share of callers to report. Crashes always are.
 * @param {(request: any) => unknown} [options.caller] Gives the user's id, after the response.
 * @param {string} [options.callerKey]
 * @returns {{ flush(): Promise<void>, readonly dropped: number }}
 */
function observe(app, options = {}) {
  const observer = new Observer(options);
  if (observer.sender.url) {
    try {
      watchProcess(observer);
      watch(app, observer);
    } catch (error) {
      warn(`This app cannot be observed: ${error.message}`);
    }
  }
  return observer.sender;
}

/** The function, with its failures kept from the service. */
function quiet(work) {
  return function (...given) {
    try {
      return work.apply(this, given);
    } catch {
      return undefined;
    }
  };
}

/** Makes a method tell `note` of each call first, and changes nothing else. */
function before(owner, name, note) {
  const [method, tell] = [owner[name], quiet(note)];
  owner[name] = function (...given) {
    tell(...given);
    return method.apply(this, given);
  };
}

const warn = quiet((text) => console.warn(`fixwright: ${text}`));
const setting = (name) => (process.env[`FIXWRIGHT_${name}`] ?? "").trim();

const observers = [];

/** It handles no signal and no exception, so the process ends when it would have. */
function watchProcess(observer) {
  if (observers.push(observer) > 1) return;
  const busy = () => observers.find((each) => each.open) ?? observer;
  process.on(
    "uncaughtExceptionMonitor",
    quiet((error) => busy().putUncaught(error)),
  );
  process.on("exit", () => observers.forEach((each) => each.sender.finish()));
}

// The frameworks. Each turns an exception into a 500 before any middleware can see it, so the
// function that does so is made to tell the request's exchange first.

const exchanges = new WeakMap();
const hooked = new WeakSet();

function watch(app, observer) {
  if (typeof app?.getHttpAdapter === "function") watchNest(app, observer);
  else if (typeof app?.addHook === "function") watchFastify(app, observer);
  else if (typeof app?.handle === "function") watchExpress(app, observer);
  else throw new Error("observe() takes the app of Express, Fastify or Nest.");
}

function watchNest(app, observer) {
  watch(app.getHttpAdapter().getInstance(), observer);
  app.getHttpServer().once("close", observer.sender.finish); // it then ends by a signal, not an exit
  const handler = app.routesResolver.routerExceptionsFilter.create({}, () => {}, undefined);
  hookOnce(Object.getPrototypeOf(handler), "next", (error, host) => {
    const request = host.getArgByIndex(0);
    noteError(error, request.raw ?? request);
  });
}

function watchFastify(app, observer) {
  const note = quiet((request, reply, errors) => {
    const exchange = observer.begin(request.raw, reply.raw);
    exchange.context = request;
    exchange.route ||= request.routeOptions.url ?? "";
    errors.forEach((error) => exchange.noteError(error));
  });
  // A hook that was added earlier may answer or fail, and then the first of these never runs.
  app.addHook("onRequest", (request, reply, done) => (note(request, reply, []), done()));
  app.addHook("onSend", (request, reply, _, done) => (note(request, reply, []), done()));
  app.addHook("onError", (request, reply, error, done) => (note(request, reply, [error]), done()));
  app.addHook("onClose", (_, done) => (observer.sender.finish(), done()));
  app.server.prependListener("request", quiet(observer.begin.bind(observer)));
}

function watchExpress(app, observer) {
  before(app, "handle", (req, res) => {
    if (exchanges.has(req)) return;
    const exchange = observer.begin(req, res);
    if (!exchange) return;
    exchange.mounts = [{ url: "", template: "", parameters: {} }];
    if (req.baseUrl) noteMount(req, req.baseUrl);
    Object.defineProperty(req, VALUES, { value: { baseUrl: req.baseUrl, route: req.route } });
    Object.defineProperties(req, ROUTING);
    hookRouter(app);
  });
}

/** Not before a request, since asking for the router would freeze the app's settings. */
function hookRouter(app) {
  const router = app.lazyrouter ? app._router : app.router;
  if (!router?.stack.length || hooked.has(router)) return;
  hooked.add(router);
  hookLayers(router.stack[0]);
  const handle = router.handle;
  router.handle = function (req, res, done) {
    return handle.call(this, req, res, (error) => (error && noteError(error, req), done(error)));
  };
}

function hookLayers(layer) {
  const name = layer.handleError ? "handleError" : "handle_error";
  hookOnce(Object.getPrototypeOf(layer), name, noteError);
}

const noteError = quiet((error, req) => exchanges.get(req)?.noteError(error));

function hookOnce(prototype, name, note) {
  if (!hooked.has(prototype)) before(prototype, name, note);
  hooked.add(prototype);
}

/** Express forgets a router's prefix on the way to an error handler, so it is noted when set. */
const ROUTING = { baseUrl: noted("baseUrl", noteMount), route: noted("route", noteRoute) };
const VALUES = Symbol("fixwright.routing");

function noted(name, note) {
  const tell = quiet(note);
  return {
    configurable: true,
    enumerable: true,
    get() {
      return this[VALUES][name];
    },
    set(value) {
      this[VALUES][name] = value;
      tell(this, value);
    },
  };
}

function noteRoute(req, route) {
  const exchange = exchanges.get(req);
  const prefix = exchange.mounts.at(-1).template;
  exchange.route = prefix && route.path === "/" ? prefix : prefix + route.path;
  hookLayers(route.stack[0]); // a router may come from its own copy of Express
}

function noteMount(req, url = "") {
  const exchange = exchanges.get(req);
  const { mounts } = exchange;
  while (mounts.at(-1).url.length > url.length) mounts.pop();
  const outer = mounts.at(-1);
  if (url.length === outer.url.length) return;

  const parameters = { ...req.params };
  const own = Object.entries(parameters).filter(([name, it]) => outer.parameters[name] !== it);
  const template = outer.template + templateOf(url.slice(outer.url.length), own);
  mounts.push({ url, template, parameters: { ...outer.parameters, ...parameters } });
  if (url.length >= exchange.mount.url.length) exchange.mount = mounts.at(-1);
}

/** Express keeps only the values that a prefix matched, so their names are put back. */
function templateOf(prefix, parameters) {
  let rest = `${querystring.unescape(prefix)}/`;
  let template = "";
  for (const [name, given] of parameters.reverse()) {
    const value = [given].flat().join("/");
    const whole = rest.lastIndexOf(`/${value}/`);
    const start = whole < 0 ? rest.lastIndexOf(value) : whole + 1;
    if (!value || start < 0) continue;
    template = `:${name}${rest.slice(start + value.length)}${template}`;
    rest = rest.slice(0, start);
  }
  const parts = (rest + template).slice(0, -1).split("/");
  return parts.map((part) => (ID.test(part) ? "{id}" : part)).join("/");
}

// What is recorded.

/** The start of a body: one byte more than is allowed, to show that it was too long. */
class Body {
  pieces = [];
  length = 0;

  add(piece, encoding) {
    const room = BODY_BYTES + 1 - this.length;
    if (!room || !(typeof piece === "string" || piece instanceof Uint8Array)) return;
    const copy =
      typeof piece === "string"
        ? Buffer.from(piece.slice(0, 2 * room), typeof encoding === "string" ? encoding : "utf8")
        : Buffer.from(piece.subarray(0, room));
    if (copy.length) this.pieces.push(copy);
    this.length += Math.min(copy.length, room);
  }

  decoded(contentEncoding = "") {
    if (this.length > BODY_BYTES) throw new Error("a body that is too long");
    const bytes = Buffer.concat(this.pieces);
    const names = contentEncoding.toLowerCase().match(/[\w.+-]+/g) ?? [];
    if (!bytes.length) return bytes;
    if (names.length > ENCODINGS) throw new Error("a body in too many encodings");
    return names.reduceRight(decode, bytes);
  }
}

const hasZlibHeader = (bytes) => (bytes[0] & 15) === 8 && (bytes[0] * 256 + bytes[1]) % 31 === 0;

const DECODERS = new Map([
  ["identity", (bytes) => bytes],
  ["gzip", zlib.gunzipSync],
  ["x-gzip", zlib.gunzipSync],
  ["deflate", (it, most) => (hasZlibHeader(it) ? zlib.inflateSync : zlib.inflateRawSync)(it, most)],
  ["br", unbrotli],
  ["zstd", zlib.zstdDecompressSync && unzstd],
]);

/**
 * Brotli fills its window, of up to 16 MiB, before it gives a byte. So the first byte is made to ask
 * for 256 KiB, in which any body that is short enough reads the same.
 */
function unbrotli(bytes, most) {
  const isWide = bytes[0] & 0b1 && bytes[0] & 0b1110;
  const first = isWide ? (bytes[0] & 0b11110000) | 0b11 : bytes[0];
  return zlib.brotliDecompressSync(Buffer.concat([Buffer.of(first), bytes.subarray(1)]), most);
}

/** Node reads only the first frame, and does not notice when that is cut short. */
function unzstd(bytes, most) {
  const frames = [];
  for (let rest = bytes; rest.length;) {
    const length = zstdFrameLength(rest);
    if (length > rest.length || frames.length === ZSTD_FRAMES) throw new Error();
    frames.push(zlib.zstdDecompressSync(rest.subarray(0, length), most));
    rest = rest.subarray(length);
  }
  return Buffer.concat(frames);
}

/** As RFC 8878 lays it out: a header, blocks, and perhaps a checksum. */
function zstdFrameLength(bytes) {
  const flags = bytes[4];
  const isOneSegment = (flags >> 5) & 1;
  let length = 6 - isOneSegment + [0, 1, 2, 4][flags & 3] + [isOneSegment, 2, 4, 8][flags >> 6];
  for (let isLast = 0; !isLast;) {
    const block = bytes.readUIntLE(length, 3);
    const isRepeatedByte = ((block >> 1) & 3) === 1;
    length += 3 + (isRepeatedByte ? 1 : block >> 3);
    isLast = block & 1;
  }
  return length + (flags & 4);
}

function decode(bytes, name) {
  const decoder = DECODERS.get(name);
  if (!decoder) throw new Error(`a body in ${name.slice(0, 40)}, which this runtime cannot read`);
  try {
    const plain = decoder(bytes, { maxOutputLength: BODY_BYTES });
    if (plain.length <= BODY_BYTES) return plain;
  } catch (error) {
    if (error.code !== "ERR_BUFFER_TOO_LARGE") throw new Error(`a body that is not valid ${name}`);
  }
  throw new Error("a body that is too long");
}

let clockOffset = performance.timeOrigin;

/** Unix milliseconds with a fraction, since a caller's requests can be closer together than one. */
function wallClock(monotonic) {
  if (Math.abs(clockOffset + monotonic - Date.now()) > 20) clockOffset = Date.now() - monotonic;
  return clockOffset + monotonic;
}

/** One request and its response, as raw as they came. */
class Exchange {
  began = performance.now();
  at = wallClock(this.began);
  mount = { url: "", template: "" };
  route = "";
  status = 500;
  contentType = "";
  encoding = "";
  sent = new Body();
  answered = new Body();
  errors = [];

  constructor(method, target, headers) {
    const [path] = target.split("?", 1);
    this.method = method;
    this.rawPath = path;
    this.path = path.includes("%") ? querystring.unescape(path) : path;
    this.query = target.slice(path.length + 1);
    this.headers = headers;
  }

  /** Sees the bytes as they arrive and leave, and reads nothing itself. */
  record(req, res, end, closed) {
    this.context = req;
    this.res = res;
    this.address = req.socket?.remoteAddress ?? "";
    this.wasRead = req.readableDidRead;
    this.hasArrived = req.complete;

    if (req.readableLength) for (const piece of req.readableBuffer) this.sent.add(piece);
    before(req, "push", (piece, encoding) => {
      if (piece === null) this.hasArrived = true;
      else this.sent.add(piece, encoding);
    });
    before(res, "writeHead", (_, ...more) => this.noteHeaders(more.at(-1)));
    this.recordWrites(res, end);
    res.on(
      "pipe",
      quiet((source) => this.watchStream(source, res)),
    );
    res.on("finish", end);
    res.on("close", () => {
      this.hasLeft = true;
      closed();
      if (this.hasBroken || res.statusCode >= 500) end();
    });
  }

  /** A stream that breaks only ends the connection, and reaches no error handler. */
  watchStream(source, res) {
    const note = quiet((error) => this.noteError(error));
    source.once(errorMonitor, note);
    res.once("close", () => source.off(errorMonitor, note));
  }

  recordWrites(res, end) {
    let isWriting = false; // HTTP/2's `end` calls `write`
    const add = quiet((name, piece, encoding) => {
      if (this.contentType.includes("json")) this.answered.add(piece, encoding);
      if (name === "end" && this.hasLeft && res.statusCode >= 500) end();
    });
    for (const name of ["write", "end"]) {
      const method = res[name];
      res[name] = function (...given) {
        if (isWriting) return method.apply(this, given);
        const isOpen = !res.writableEnded;
        isWriting = true;
        try {
          const result = method.apply(this, given);
          if (isOpen) add(name, ...given);
          return result;
        } finally {
          isWriting = false;
        }
      };
    }
  }

  /** `given` is what `writeHead` got, which `getHeader` does not know. */
  noteHeaders(given) {
    const pairs = given && typeof given === "object" ? given : [];
    const flat = (Array.isArray(pairs) ? pairs : Object.entries(pairs)).flat();
    const header = (name) => {
      const index = flat.findIndex((each) => String(each).toLowerCase() === name);
      return String((index < 0 ? this.res.getHeader(name) : flat[index + 1]) ?? "");
    };
    this.contentType = header("content-type").toLowerCase();
    this.encoding = header("content-encoding");
  }

  noteError(error) {
    if (!this.res || this.errors.includes(error) || this.errors.length > CAUSES) return;
    this.errors.unshift(error);
    this.hasBroken ||= this.res.headersSent && !this.hasLeft && !(error?.status < 500);
  }

  /** Copies the exception now, and lets go of all that holds the request's connection. */
  end() {
    const { res, errors } = this;
    this.res = this.context = null;
    this.errors = [];
    this.durationMs = performance.now() - this.began;
    this.status = res.statusCode;
    if (errors.length && (this.status >= 500 || this.hasBroken)) {
      this.exception = snapshot(errors, this.credentials());
    } else if (this.status >= 500 && res.err?.stack) {
      this.exception = { ...snapshot([res.err], this.credentials()), handled: true };
    }
  }

  get isCrash() {
    return this.status >= 500 || this.exception !== undefined;
  }

  credentials() {
    const { authorization = "", cookie = "", "x-api-key": key } = this.headers;
    const sessions = cookie
      .split(";")
      .map((each) => /^([^=]*)=(.+)/.exec(each))
      .filter((pair) => pair && SESSION_COOKIE.test(pair[1]))
      .map((pair) => pair[2]);
    return [authorization.split(" ").at(-1), key, ...sessions.slice(0, 8)].filter(Boolean);
  }

  /** The user if a credential names one, else the credential, else the client's address. */
  caller() {
    if (this.user) return this.user;
    const [credential] = this.credentials();
    if (credential) return userIn(this.headers.authorization ?? "", credential) || credential;
    const forwarded = (this.headers["x-forwarded-for"] ?? "").split(",")[0].trim();
    return (forwarded || this.address || "").replace(/^::ffff:/, "");
  }

  request(headerNames) {
    const { method, path } = this;
    const query = this.query ? fields(this.query) : undefined;
    const headers = Object.fromEntries(headerNames.map((name) => [name, this.headers[name]]));
    return { method, path, query, ...this.readOrExplain(this.requestBody), headers };
  }

  result() {
    return { status: this.status, ...this.readOrExplain(this.resultBody) };
  }

  readOrExplain(read) {
    try {
      return read.call(this);
    } catch (error) {
      if (!this.isCrash) throw error;
      return { unrecorded: error.message };
    }
  }

  requestBody() {
    const { headers, sent } = this;
    const kind = (headers["content-type"] ?? "").toLowerCase();
    const isPartial = headers["content-length"]
      ? sent.length < Number(headers["content-length"])
      : !this.hasArrived && (sent.length || headers["transfer-encoding"]);
    if (kind.includes("multipart") && sent.length) throw new Error("an upload");
    if (this.wasRead) throw new Error("a body that an outer app had read");
    if (isPartial && sent.length <= BODY_BYTES) {
      throw new Error("a body that the app did not read to its end");
    }
    const bytes = sent.decoded(headers["content-encoding"]);
    if (!isUtf8(bytes)) throw new Error("a body that is not UTF-8");
    const text = bytes.toString();
    if (!text) return {};
    if (kind.includes("urlencoded")) return { body: fields(text) };
    const body = kind.includes("json") && exactJson(text);
    return body ? { body } : { text };
  }

  resultBody() {
    const bytes = this.answered.decoded(this.encoding);
    return { body: bytes.length && isUtf8(bytes) ? exactJson(bytes.toString()) : undefined };
  }

  /** The route and not the path, since cases are grouped by it. */
  operation() {
    const guess = () => {
      const rest = this.rawPath.slice(this.mount.url.length).split("/");
      return this.mount.template + rest.map((part) => (WORD.test(part) ? part : "{id}")).join("/");
    };
    return `${this.method} ${this.route || guess()}`.replaceAll("\0", "").slice(0, 200);
  }
}

/** Basic's user or a JWT's, so that one who signs in again is not counted again. */
const userIn = quiet((authorization, credential) => {
  const basic = BASIC.exec(authorization);
  const bytes = Buffer.from((basic ?? JWT.exec(credential))?.[1] ?? "", "base64");
  if (!bytes.length || !isUtf8(bytes)) return "";
  if (basic) return bytes.toString().split(":")[0];
  JSON.parse(bytes.toString());
  const claims = JSON.parse(quoteNumbers(bytes.toString(), () => true));
  return USER_CLAIMS.map((name) => claims[name]).find((id) => id && typeof id === "string");
});

function fields(text) {
  return querystring.parse(text, "&", "=", { maxKeys: 0 });
}

/** JSON that is passed on as text, since parsing it would round its numbers. */
class Verbatim {
  constructor(text) {
    this.text = text;
  }
}

/** Nothing, unless it is JSON that an observation can hold. */
const exactJson = quiet((text) => {
  if (!isStorable(JSON.parse(text), BODY_DEPTH)) return undefined;
  const exact = /\.\d{8}|\d{8}\./.test(text) ? quoteNumbers(text, isLongDecimal) : text;
  return new Verbatim(exact.replace(/[\r\n]/g, ""));
});

function isStorable(value, depth) {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((item) => isStorable(item, depth - 1));
}

/** Only for valid JSON. */
function quoteNumbers(text, isChosen) {
  return text.replace(STRING_OR_NUMBER, (it) => (it[0] !== '"' && isChosen(it) ? `"${it}"` : it));
}

/** A decimal that no float holds becomes text, which the rules read as a number. */
function isLongDecimal(text) {
  if (text.length < 16 || !/^-?\d+\.\d+$/.test(text)) return false;
  const digits = (number) => /[1-9](\d*[1-9])?/.exec(number.replace(/\.|e.*/g, ""))?.[0];
  const nearest = [Number(text).toExponential(), Number(text).toExponential(16)];
  return !nearest.map(digits).includes(digits(text));
}

/** The last error first. One that names no cause was raised while the one before was handled. */
const snapshot = quiet((errors, credentials) => {
  const chain = [errors[0]];
  while (chain.length <= CAUSES) {
    const last = chain.at(-1);
    const causes = [last?.cause, last instanceof AggregateError && last.errors[0], ...errors];
    const cause = causes.find((each) => each?.stack && !chain.includes(each));
    if (!cause) break;
    chain.push(cause);
  }
  const secrets = credentials.filter((each) => each.length >= 8);
  return chain.reduceRight((cause, error) => ({ ...raised(error, secrets), cause }), undefined);
});

function raised(error, secrets) {
  const isObject = Object(error) === error; // anything can be thrown
  const type = (isObject && (error.name || error.constructor?.name)) || "Error";
  const said = isObject ? error.message : String(error);
  const whole = typeof said === "string" ? said : "";
  const text = secrets.reduce((so, secret) => so.replaceAll(secret, FILTERED), whole);
  return {
    type: String(type).slice(-LABEL_CHARACTERS),
    message:
      text.length > MESSAGE_CHARACTERS ? `${text.slice(0, MESSAGE_CHARACTERS - 3)}...` : text,
    frames: typeof error?.stack === "string" ? framesOf(error.stack, whole) : [],
  };
}

/** The outermost first. A message may look like frames, and a library may add its cause's. */
function framesOf(stack, message) {
  const quoted = message.includes("\n") ? stack.indexOf(message) : -1;
  const lines = stack.slice(quoted < 0 ? 0 : quoted + message.length).split("\n", 10 * FRAMES);
  const frames = [];
  for (const text of lines.slice(1)) {
    if (frames.length === FRAMES || (frames.length && !/^\s+at /.test(text))) break;
    const [, name = "", place, line, column] = FRAME.exec(text.slice(0, 2000)) ?? [];
    const path = place?.startsWith("file:") ? (quiet(fileURLToPath)(place) ?? place) : place;
    if (!path || path.startsWith("eval at ") || isThisFile(path)) continue;
    frames.unshift({
      path: path.slice(-LABEL_CHARACTERS),
      function: name.slice(0, LABEL_CHARACTERS),
      line: Number(line),
      column: Number(column),
    });
  }
  return frames;
}

/** In a bundle, this file is the service's too. */
const isThisFile = (path) => /[/\\]fixwright\.cjs$/.test(path);

/** The observation as a line. A crash gives up its parts until it fits. */
function lineWithinLimit(observation, isCrash) {
  for (const shorten of [withoutBodies, withFewFrames, null]) {
    const { request, result, ...rest } = observation;
    const both = `"request":${withBody(request)},"result":${withBody(result)}`;
    const line = Buffer.from(`${JSON.stringify(rest).slice(0, -1)},${both}}\n`);
    if (line.length <= OBSERVATION_BYTES) return line;
    if (!shorten || !isCrash) break;
    shorten(observation);
  }
  throw new Error("an observation that is too long");
}

function withBody(part) {
  const { body, ...rest } = part;
  if (!(body instanceof Verbatim)) return JSON.stringify(part);
  return `${JSON.stringify(rest).slice(0, -1)},"body":${body.text}}`;
}

function withoutBodies(observation) {
  const { method, path } = observation.request;
  const unrecorded = "an observation that is too long";
  observation.request = { method, path: path?.slice(0, LABEL_CHARACTERS), unrecorded };
  observation.result = { status: observation.result.status, unrecorded };
}

function withFewFrames({ exception }) {
  exception.frames = exception.frames.slice(-10);
  delete exception.cause;
}

/** Decides what is reported, and how it reads. */
class Observer {
  open = 0;

  constructor({ paths = "", headers = [], share = 1, ...options }) {
    const token = options.token || setting("OBSERVATIONS_TOKEN");
    const url = options.url || setting("OBSERVATIONS_URL");
    this.sender = new Sender(url, token, (exchange) => this.line(exchange));
    this.revision = options.revision || setting("REVISION") || "unknown";
    this.environment = options.environment || setting("ENVIRONMENT") || undefined;
    this.key = options.callerKey || setting("CALLER_KEY") || token || crypto.randomBytes(32);
    this.paths = new RegExp(`^(?:${paths.source ?? paths})`, paths.ignoreCase ? "i" : "");
    this.headers = ["content-type", ...headers.map((name) => name.toLowerCase())];
    this.share = share;
    this.userOf = options.caller && quiet((request) => String(options.caller(request) ?? ""));
  }

  /** The request's exchange, unless it is not watched. */
  begin(req, res) {
    if (exchanges.has(req)) return exchanges.get(req);
    const isSocket = req.headers.upgrade?.toLowerCase() === "websocket";
    if (req.method === "HEAD" || req.method === "OPTIONS" || isSocket) return undefined;
    const exchange = new Exchange(req.method, req.originalUrl ?? req.url, { ...req.headers });
    if (!this.paths.test(exchange.path)) return undefined;

    exchanges.set(req, exchange);
    exchange.record(req, res, quiet(this.put.bind(this, exchange)), () => (this.open -= 1));
    this.open += 1;
    this.latest = exchange;
    return exchange;
  }

  put(exchange) {
    if (!exchange.res) return;
    exchange.user = this.userOf?.(exchange.context);
    exchange.end();
    if (exchange.isCrash || this.isSampled(exchange)) this.sender.put(exchange);
  }

  /** Node does not say which request threw. It is named only if no other was open. */
  putUncaught(error) {
    const known = this.open === 1 && this.latest.res && !this.latest.res.headersSent;
    const exchange = known ? Object.create(this.latest) : new Exchange(undefined, "", {});
    if (!known) Object.assign(exchange, { operation: () => "unknown", request: () => ({}) });
    exchange.durationMs = performance.now() - exchange.began;
    exchange.exception = snapshot([error], this.latest?.credentials() ?? []);
    this.sender.put(exchange);
  }

  /** Whole callers, so that a session has no gaps. Every process draws the same ones each hour. */
  isSampled(exchange) {
    if (this.share >= 1) return true;
    const caller = this.caller(exchange);
    if (!caller) return Math.random() < this.share;
    const drawn = crypto
      .createHash("sha256")
      .update(`${caller} ${Math.floor(exchange.at / HOUR_MS)}`);
    return drawn.digest().readUInt32BE() < this.share * 2 ** 32;
  }

  caller(exchange) {
    const name = exchange.caller().replace(/\p{Surrogate}/gu, "?");
    if (!name) return undefined;
    return crypto.createHmac("sha256", this.key).update(name).digest("hex").slice(0, 32);
  }

  line(exchange) {
    const microseconds = String(Math.floor((exchange.at % 1) * 1000)).padStart(3, "0");
    const observation = {
      id: crypto.randomUUID().replaceAll("-", ""),
      at: new Date(exchange.at).toISOString().replace("Z", `${microseconds}Z`),
      duration_ms: Math.round(exchange.durationMs * 1000) / 1000,
      revision: this.revision,
      operation: exchange.operation(),
      request: exchange.request(this.headers),
      result: exchange.result(),
      exception: exchange.exception,
      caller: this.caller(exchange),
      environment: this.environment,
    };
    return lineWithinLimit(observation, exchange.isCrash);
  }
}

// How it is sent.

/** Keeps what waits, and sends it in batches. It never keeps the process alive. */
class Sender {
  dropped = 0;
  crashes = []; // apart, so that other traffic cannot crowd it
  others = [];
  unsent = [];
  unsentBytes = 0;
  failures = 0;
  atOnce = 2 * WAITING;
  logged = { at: -Infinity, dropped: 0 };

  constructor(url, token, lineOf) {
    this.url = url;
    this.lineOf = lineOf;
    this.target = /^https?:\/\//.test(url) ? receiverAt(url, token) : fileAt(url);
    this.finish = quiet(this.finish.bind(this));
  }

  get waiting() {
    return this.crashes.length + this.others.length + this.unsent.length;
  }

  put(exchange) {
    const queue = exchange.isCrash ? this.crashes : this.others;
    if (queue.length < WAITING) queue.push(exchange);
    else this.drop(1, "a full queue");
    if (!this.failures && this.waiting >= WAITING / 10) this.flush();
    else this.flushLater();
  }

  flushLater() {
    const pauseMs = Math.min(EVERY_MS * 2 ** this.failures, LONGEST_PAUSE_MS);
    if (!this.sending) this.timer ??= setTimeout(() => this.flush(), pauseMs).unref();
  }

  /** Sends what is waiting now, up to the first batch that fails. */
  flush() {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.sending ??= this.sendBatches()
      .catch(() => {})
      .then(() => {
        this.sending = undefined;
        this.logDrops();
        if (this.waiting) this.flushLater();
      });
    return this.sending;
  }

  async sendBatches() {
    for (let goOn = true; goOn;) {
      for (let isMade = this.unsent.length > 0; !isMade;) {
        await nextTurn();
        isMade = this.fill(this.others.length > WAITING / 4 ? 10 * TURN_MS : TURN_MS);
      }
      const lines = this.unsent.slice(0, this.atOnce);
      if (!lines.length) return;
      const outcome = await this.target.send(Buffer.concat(lines)).catch((error) => error);
      goOn = this.settle(lines, outcome);
      this.logDrops();
    }
  }

  /** The process is ending, so this is the last chance for what waits. It blocks. */
  finish() {
    const deadline = performance.now() + EXIT_MS;
    const leftMs = () => deadline - performance.now();
    while (this.waiting && leftMs() > 0) {
      if (!this.unsent.length) this.fill(leftMs());
      const lines = this.unsent.slice(0, this.atOnce);
      if (!lines.length) break;
      const outcome = this.target.sendNow(Buffer.concat(lines), leftMs() / 2);
      if (!this.settle(lines, outcome))
        Atomics.wait(sharedInteger(), 0, 0, Math.min(EVERY_MS, leftMs()));
    }
    this.logged.at = -Infinity;
    this.logDrops();
    if (this.waiting)
      warn(`${this.waiting} observations could not be sent before the process ended.`);
    [this.crashes, this.others, this.unsent] = [[], [], []];
  }

  /** Adds to the next batch for that long. Returns whether the batch is made. */
  fill(turnMs) {
    const until = performance.now() + turnMs;
    if (!this.unsent.length) this.unsentBytes = 0;
    while (this.unsentBytes < BATCH_BYTES && (this.crashes.length || this.others.length)) {
      if (performance.now() > until) return false;
      try {
        this.unsent.push(this.lineOf(this.crashes.shift() ?? this.others.shift()));
        this.unsentBytes += this.unsent.at(-1).length;
      } catch (error) {
        this.drop(1, error.message);
      }
    }
    return true;
  }

  /** `outcome` is an HTTP status or an error. Returns whether to go on. */
  settle(lines, outcome) {
    if (this.unsent[0] !== lines[0]) return true; // `finish` sent them meanwhile
    if (outcome === 413 && lines.length > 1) {
      this.atOnce = lines.length >> 1;
      return true;
    }
    if (!(outcome >= 200 && outcome < 300)) {
      const why = outcome.message || outcome.code || `HTTP Error ${outcome}`;
      this.failures += 1;
      if (this.isWorthKeeping(outcome)) {
        if (this.failures === TRIES)
          warn(`Observations are waiting, since they cannot be sent: ${why}`);
        return false;
      }
      this.drop(lines.length, why);
    }
    this.unsent.splice(0, lines.length);
    this.failures = 0;
    return true;
  }

  /** A batch waits for a receiver that is away. One that comes twice is stored once. */
  isWorthKeeping(outcome) {
    if (typeof outcome !== "number") return this.target.isRemote && outcome.name !== "TypeError";
    if (outcome !== 500) return outcome > 500 || [404, 408, 409, 425, 429].includes(outcome);
    // The batch itself may be the cause, so it gives way to newer ones.
    return this.failures < TRIES || Math.max(this.crashes.length, this.others.length) < WAITING;
  }

  drop(count, why) {
    this.dropped += count;
    this.why = why;
  }

  logDrops() {
    const [at, { dropped }] = [performance.now(), this];
    if (dropped === this.logged.dropped || at - this.logged.at < 60000) return;
    this.logged = { at, dropped };
    warn(`${dropped} observations dropped so far, the last for: ${this.why}`);
  }
}

/** Each batch is one write, so that the lines of several processes do not mix. */
function fileAt(path) {
  return {
    async send(data) {
      const file = await fs.promises.open(path, "a", 0o600);
      await file.write(data).finally(() => file.close());
      return 200;
    },
    sendNow(data) {
      try {
        fs.appendFileSync(path, data, { mode: 0o600 });
        return 200;
      } catch (error) {
        return error;
      }
    },
  };
}

/** No redirect is followed, since a sign-in page would pass for success. */
function receiverAt(url, token) {
  const client = url.startsWith("https") ? "node:https" : "node:http";
  const headers = { "content-type": "application/jsonl", authorization: `Bearer ${token}` };
  const options = { method: "POST", headers };
  return {
    isRemote: true,
    send: (data) =>
      new Promise((resolve, reject) => {
        const { request } = client === "node:https" ? require("node:https") : require("node:http");
        const post = request(url, options, (response) => resolve(response.resume().statusCode));
        const timer = setTimeout(() => post.destroy(new Error("timed out")), TIMEOUT_MS).unref();
        post.on("socket", (socket) => socket.unref()).on("error", reject);
        post.on("close", () => (clearTimeout(timer), reject(new Error("no answer")))).end(data);
      }),
    sendNow(data, timeoutMs) {
      const { Worker } = require("node:worker_threads");
      const status = sharedInteger();
      const workerData = { client, url, options, data, status };
      const env = { ...process.env, NODE_OPTIONS: "" }; // so that it loads none of the service's code
      const worker = new Worker(POST, { eval: true, workerData, execArgv: [], env });
      worker.on("error", () => {}).unref();
      Atomics.wait(status, 0, 0, timeoutMs);
      worker.terminate();
      return status[0] > 0 ? status[0] : new Error("no answer");
    },
  };
}

const sharedInteger = () => new Int32Array(new SharedArrayBuffer(4));

/** An exiting process runs no more callbacks, so it waits while a thread runs this. */
const POST = `
  const { client, url, options, data, status } = require("node:worker_threads").workerData;
  const tell = (code) => (Atomics.store(status, 0, code), Atomics.notify(status, 0));
  process.on("uncaughtException", () => tell(-1));
  require(client).request(url, options, (response) => tell(response.statusCode)).end(data);
`;

module.exports = { observe };

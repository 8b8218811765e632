// The probe that compares old with new, loaded into every process. Rewritten source calls it.
// `fixwright.languages.calls` gives its orders and its report.
"use strict";

const { createHash } = require("crypto");
const { openSync, readFileSync, writeSync } = require("fs"); // tests replace these with stubs
const { isDate, isMap, isNativeError, isPromise, isRegExp, isSet } = require("util").types;
const { Script, createContext } = require("vm");

const DEEPEST = 4;
const [ITEMS_ENTERED, MOST_ITEMS, MOST_VALUES, MOST_PARTS] = [3, 200, 30, 600];
const [LONGEST, MESSAGE_LENGTH] = [1500, 200];
const CALLS_OF_A_FUNCTION = 1000;
const CALL_MS = 500;

const orders = JSON.parse(readFileSync(`${__dirname}/calls.json`, "utf8"));
const report = openSync(`${__dirname}/calls.jsonl`, "a");
const [{ stringify }, { uptime }] = [JSON, process];
const write = (facts) => writeSync(report, stringify(facts) + "\n");
const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 16);

// At a space, since half a secret could not be masked.
const cut = (text, length) =>
  text.length <= length ? text : `${text.slice(0, text.lastIndexOf(" ", length) + 1)}…`;

const isObject = (value) => typeof value === "object" && value !== null;
const isTable = (value) => isObject(value) && [undefined, "Object"].includes(value.constructor?.name);
const isData = (value) => Array.isArray(value) || isTable(value);

function* valuesIn(value, place) {
  if (isDate(value)) value = value.getTime() || 1; // an invalid one is varied too
  if (value === undefined || value === null) yield [place, null];
  else if (typeof value === "boolean" || Number.isFinite(value)) yield [place, value];
  else if (typeof value === "string" && value.length <= LONGEST) yield [place, value];
  else if (isData(value) && place.length <= DEEPEST) {
    const keys = Object.keys(value);
    if (place.length && keys.length <= MOST_ITEMS) yield [place, keys.map((_, at) => at)];
    for (const key of keys.slice(0, Array.isArray(value) ? ITEMS_ENTERED : MOST_VALUES))
      yield* valuesIn(value[key], [...place, key]);
  }
}

// Each copy is made by the original's own constructor, since jest has globals of its own.
function copied(value, depth = 0) {
  if (!isData(value) || depth > 2 * DEEPEST) return value;
  const copy = Array.isArray(value) ? value.slice() : Object.create(Object.getPrototypeOf(value));
  for (const key of Object.keys(value)) copy[key] = copied(value[key], depth + 1);
  return copy;
}

function changed(value, [key, ...deeper], given) {
  if (key !== undefined) return Object.assign(value, { [key]: changed(value[key], deeper, given) });
  if (isDate(value) && typeof given === "number") return new value.constructor(given);
  if (!Array.isArray(given)) return given ?? (value === undefined ? undefined : null);
  if (Array.isArray(value)) return value.slice(0, 0).concat(given.map((at) => value[at]));
  Object.keys(value).forEach((name, at) => given.includes(at) || delete value[name]);
  return value;
}

function described(whole) {
  const seen = new Set();
  function of(value, depth) {
    if (typeof value === "string") return stringify(value);
    if (typeof value === "function") return `<function ${value.name}>`;
    if (isDate(value)) return `Date(${value.getTime()})`;
    if (!isObject(value) || isRegExp(value) || isNativeError(value)) return String(value);
    if (seen.has(value) || seen.size > MOST_PARTS || depth > DEEPEST) return "…";
    seen.add(value);
    if (Array.isArray(value) || isMap(value) || isSet(value))
      return `[${[...value].slice(0, MOST_ITEMS).map((each) => of(each, depth + 1)).join(", ")}]`;
    const fields = Object.entries(Object.getOwnPropertyDescriptors(value))
      .filter(([name, field]) => field.enumerable && (isTable(value) || name[0] !== "_"))
      .map(([name, field]) => `${name}: ${of(field.value, depth + 1)}`);
    return `${isTable(value) ? "" : value.constructor?.name}{${fields.slice(0, MOST_ITEMS).join(", ")}}`;
  }
  const text = of(whole, 0);
  return text.length <= LONGEST ? text : `${cut(text, LONGEST)} (${digest(text)})`;
}

const linesSeen = new Set();
const keysSeen = new Set();
const counts = {};
const underWay = []; // the lines of each call that is being answered
let depth = 0;
let isVarying = false;
let hasThrown = false;
let origin = "";

function line(path, number, isThrow) {
  hasThrown = isThrow;
  for (const lines of underWay) (lines[path] ??= new Set()).add(number);
  if (!isVarying && !linesSeen.has(`${path}:${number}`)) {
    linesSeen.add(`${path}:${number}`);
    write({ lines: { [path]: [number] } });
  }
}

const raised = (error) =>
  error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT"
    ? { hangs: true }
    : {
        raised: String(error?.name ?? "a value"),
        result: cut(String(error?.message ?? error), MESSAGE_LENGTH),
        origin,
        is_deliberate: hasThrown,
      };

function asCalled(name, self, given) {
  const shown = Object.entries(given).filter(([, value]) => value !== undefined);
  const owner = self === undefined ? "" : `${described(self)}.`;
  return `${owner}${name}(${shown.map(([key, value]) => `${key}=${described(value)}`).join(", ")})`;
}

// Makes the call, reports it, and returns or throws as it did.
function answered(facts, make, isSound = () => true) {
  const lines = {};
  const tell = (answer) => {
    const ran = Object.fromEntries(Object.entries(lines).map(([path, set]) => [path, [...set]]));
    if (isSound()) write({ ...facts, ...answer, lines: ran });
  };
  const height = underWay.push(lines);
  origin = "";
  try {
    const result = make();
    if (!isPromise(result)) tell({ result: described(result) });
    else result.then((value) => tell({ result: described(value) }), (error) => tell(raised(error)));
    return result;
  } catch (error) {
    tell(raised(error));
    throw error;
  } finally {
    underWay.length = height - 1;
  }
}

const limited = new Script("make()");
const context = createContext({});

// With no fork to undo what a call does to an object, the first that alters one is the last.
function vary(key, name, self, given, places, body) {
  const state = () => described([self, given]);
  const { changes, seconds } = orders.variations[key];
  const [before, deadline, outside] = [state(), uptime() + seconds, depth];
  let isIntact = true;
  isVarying = true;
  for (const [variation, [at, value]] of [...changes.entries()].flatMap((e) => [e, e])) {
    if (!isIntact || uptime() > deadline) break;
    try {
      const varied = changed(copied(given), places[at], value);
      context.make = () => entered(name, body, Object.values(varied));
      const facts = { key, variation, call: asCalled(name, self, varied) };
      answered(facts, () => limited.runInContext(context, { timeout: CALL_MS }), () => isIntact);
    } catch {} // it has been reported
    isIntact = state() === before;
    depth = outside;
  }
  isVarying = false;
}

function entered(name, body, values) {
  depth += 1;
  try {
    return body(...values);
  } catch (error) {
    origin ||= name;
    throw error;
  } finally {
    depth -= 1;
  }
}

function call(name, isChanged, self, given, body) {
  const make = () => entered(name, body, Object.values(given));
  const isWanted = (isChanged || !depth) && !isVarying && orders.task !== "lines";
  if (!isWanted || (counts[name] = (counts[name] ?? 0) + 1) > CALLS_OF_A_FUNCTION) return make();

  let facts;
  try {
    const found = [...valuesIn(given, [])].slice(0, MOST_VALUES);
    const text = asCalled(name, self, given);
    const key = digest(text);
    if (!keysSeen.has(key)) {
      keysSeen.add(key);
      if (key in orders.variations) vary(key, name, self, given, found.map(([place]) => place), body);
      const values = found.map(([place, value]) => [place.join("."), value]);
      facts = { key, function: name, is_outer: !depth, call: text, values };
    }
  } catch {} // the test must go on, whatever its objects do
  return facts && (orders.task === "record" || facts.key in orders.variations)
    ? answered(facts, make)
    : make();
}

process.fixwrightCalls = { call, line };

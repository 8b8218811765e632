// Loaded into mocha twice over: before the tests, and as its reporter. It writes one event a line.
"use strict";

const { EventEmitter } = require("events");
const fs = require("fs");
const path = require("path");
const { Worker } = require("worker_threads");

const GRACE_MS = 1000;

const scratch = process.env.FIXWRIGHT_SCRATCH;
const orders = JSON.parse(fs.readFileSync(path.join(scratch, "orders.json"), "utf8"));
const report = fs.openSync(path.join(scratch, "report"), "a");
const position = fs.openSync(path.join(scratch, "position.json"), "w");
const root = process.cwd();
const { writeSync } = fs; // tests replace these with stubs
const { stringify } = JSON;
const later = setImmediate;
const exit = process.exit.bind(process);

const write = (event) => writeSync(report, stringify(event) + "\n");
const fileOf = (item) => (item.file ? path.relative(root, item.file) : "");
const titlesOf = (item) => (item.parent ? [...titlesOf(item.parent), item.title] : []);
const named = (test) => ({ file: fileOf(test), titles: titlesOf(test) });

// Mocha stops at a file that does not load, and does not say which it was.
const { emit } = EventEmitter.prototype;
EventEmitter.prototype.emit = function (name, ...rest) {
  if (name === "pre-require" && typeof rest[1] === "string") {
    write({ event: "loading", file: fileOf({ file: rest[1] }) });
  }
  return emit.call(this, name, ...rest);
};

// Mocha's own timer cannot interrupt a loop that never yields. Another thread can.
function startWatchdog() {
  const watchdog = new Worker(
    `const { parentPort, workerData } = require("worker_threads");
    let timer;
    parentPort.on("message", (ms) => {
      clearTimeout(timer);
      if (ms) timer = setTimeout(() => {
        require("fs").writeSync(workerData, '{"event": "hung"}\\n');
        process.kill(process.pid, "SIGKILL");
      }, ms);
    });`,
    { eval: true, workerData: report, execArgv: [] },
  );
  watchdog.unref();
  return (ms) => watchdog.postMessage(ms);
}

function arrange(suite) {
  const isWanted = (test) => !orders.files || orders.files.includes(fileOf(test));
  const hasHung = (test) => orders.hung.includes(`${fileOf(test)}::${titlesOf(test).join(" > ")}`);
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => isWanted(test) && !hasHung(test));
  suite.suites.forEach(arrange);
}

function plant(top) {
  let model;
  top.eachTest((test) => (model = test));
  if (!model) return write({ event: "unplanted" });

  const suite = top.constructor.create(top, orders.plant);
  suite.addTest(new model.constructor(orders.plant, () => require("assert").strictEqual(1, 2)));
  if (top.hasOnly && top.hasOnly()) top.appendOnlySuite(suite);
}

module.exports = function Reporter(runner) {
  EventEmitter.prototype.emit = emit;
  write({ event: "loaded" });
  arrange(runner.suite);
  if (orders.plant) plant(runner.suite);

  const allow = startWatchdog();
  const result = (test, status, error) => {
    const message = error ? `${error.name}: ${error.message}` : "";
    write({ event: "result", ...named(test), status, message });
  };

  const counts = { done: 0, total: runner.suite.total() };
  runner.on("test", (test) => {
    writeSync(position, stringify({ ...counts, at: fileOf(test).slice(-200) }).padEnd(1000), 0);
    write({ event: "started", ...named(test) });
    process.fixwrightProbe?.started(test.fullTitle());
    allow(Math.max(orders.test_ms, test.timeout()) + GRACE_MS);
  });
  runner.on("test end", (test) => {
    counts.done += 1;
    process.fixwrightProbe?.ended(test.fullTitle());
    allow(0);
  });
  runner.on("pass", (test) => result(test, "passed"));
  runner.on("pending", (test) => result(test, "skipped"));
  runner.on("fail", (failed, error) => {
    allow(0);
    if (failed.type !== "hook") return result(failed, "failed", error);
    failed.parent.eachTest((test) => {
      if (!test.state || /after/.test(failed.title)) result(test, "error", error);
    });
  });
  runner.on("end", () => {
    write({ event: "finished" });
    later(() => exit(0));
  });
};

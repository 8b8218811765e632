// A second reporter for jest and vitest, whose own report comes only at the end.
"use strict";

const { writeFileSync } = require("fs");
const { relative } = require("path");

const running = new Set();
let done = 0;

function tell() {
  const at = [...running].map((file) => relative(".", file)).join(", ");
  writeFileSync(`${__dirname}/position.json`, JSON.stringify({ done, at: at.slice(0, 1000) }));
}

function started(file) {
  running.add(file);
  tell();
}

function ended(file, tests) {
  running.delete(file);
  done += tests;
  tell();
}

module.exports = class {
  onTestStart(test) {
    started(test.path);
  }
  onTestResult(test, result) {
    ended(test.path, result.testResults.length);
  }
  onTestModuleQueued(module) {
    started(module.moduleId);
  }
  onTestModuleEnd(module) {
    ended(module.moduleId, [...module.children.allTests()].length);
  }
};

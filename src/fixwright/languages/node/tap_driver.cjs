// tap_driver.cjs COMMAND...: runs it on each test file in turn, since TAP names no files.
// It writes a line of JSON for each. A file that prints nothing for too long is stopped.
"use strict";

const { spawn } = require("child_process");
const fs = require("fs");

const scratch = process.env.FIXWRIGHT_SCRATCH;
const { files, test_ms } = JSON.parse(fs.readFileSync(`${scratch}/orders.json`, "utf8"));
const [program, ...options] = process.argv.slice(2);

function run(file) {
  const child = spawn(program, [...options, `./${file}`], { stdio: ["ignore", "pipe", "pipe"], detached: true });
  const said = { file, stdout: "", stderr: "", hung: false };
  const timer = setTimeout(() => {
    said.hung = true;
    process.kill(-child.pid, "SIGKILL");
  }, test_ms);
  child.stderr.setEncoding("utf8").on("data", (text) => (said.stderr += text));
  child.stdout.setEncoding("utf8").on("data", (text) => {
    said.stdout += text;
    if (/^\s*(not )?ok/m.test(text)) timer.refresh();
  });
  return new Promise((resolve) => {
    child.on("close", (status) => {
      clearTimeout(timer);
      resolve({ ...said, failed: status !== 0 });
    });
  });
}

(async () => {
  let done = 0;
  for (const file of files) {
    fs.writeFileSync(`${scratch}/position.json`, JSON.stringify({ done, at: file }));
    const said = await run(file);
    done += said.stdout.match(/^(not )?ok/gm)?.length ?? 0;
    fs.appendFileSync(`${scratch}/report`, JSON.stringify(said) + "\n");
  }
})();

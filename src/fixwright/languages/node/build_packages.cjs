// build_packages.cjs NPM FOLDER [NEEDED]: runs the install scripts of the packages in FOLDER.
// `npm rebuild` knows only its own layout, stops at the first failure, and from npm 12 skips what
// `allowScripts` does not name. A failure is fatal for an addon that the file NEEDED names.
"use strict";

const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");

const SCRIPT_MS = 300_000;

const [npm, top, list] = process.argv.slice(2);
const needed = list ? fs.readFileSync(list, "utf8").split("\n") : [];

// An addon is compiled against the headers that came with Node, which node-gyp would download.
const prefix = path.resolve(process.execPath, "../..");
if (fs.existsSync(`${prefix}/include/node/node.h`)) process.env.npm_config_nodedir = prefix;

// Innermost first. Links lead to folders that are found anyway, or to the project's own.
function* packagesIn(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const inner = path.join(folder, entry.name);
    if (!entry.isDirectory()) continue;
    const isPackage = /node_modules\/(@[^/]+\/)?[^/@.][^/]*$/.test(inner);
    const further = isPackage ? path.join(inner, "node_modules") : inner;
    if (fs.existsSync(further)) yield* packagesIn(further);
    if (isPackage && fs.existsSync(`${inner}/package.json`)) yield inner;
  }
}

function stepsOf({ scripts = {}, gypfile }, isAddon) {
  const steps = ["preinstall", "install", "postinstall"].filter((name) => scripts[name]);
  const isImplied = isAddon && gypfile !== false && !scripts.install && !scripts.preinstall;
  const gyp = isImplied ? [["exec", "--call", "node-gyp rebuild"]] : [];
  return [...gyp, ...steps.map((name) => ["run", name, "--ignore-scripts"])];
}

for (const cwd of packagesIn(top)) {
  const manifest = require(path.resolve(cwd, "package.json"));
  const isAddon = fs.existsSync(`${cwd}/binding.gyp`);
  for (const step of stepsOf(manifest, isAddon)) {
    const done = spawnSync(npm, step, { cwd, encoding: "utf8", timeout: SCRIPT_MS });
    if (done.status === 0) continue;
    if (isAddon && needed.includes(manifest.name)) {
      console.error(`${manifest.name} could not be built:\n${done.stdout}${done.stderr}`);
      process.exit(1);
    }
    fs.appendFileSync(`${top}/left-out.txt`, `The install script of ${manifest.name} failed.\n`);
    break;
  }
}

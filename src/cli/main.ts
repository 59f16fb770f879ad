#!/usr/bin/env node
import manifest from "../../package.json" with { type: "json" };
import overview from "./overview.json" with { type: "json" };

// A reader that has gone, as with `| head`, must not stop a deploy halfway or change its exit code.
process.stderr.on("error", () => {});
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") return;
  process.stderr.write(`Could not write the output: ${error.message}\n`);
  process.once("exit", (code) => {
    process.exitCode = code || 1;
  });
});

const words = process.argv.slice(2);
// Loading the parser takes as long as starting Node, so these two are answered without it, under our own name.
const isQuick = words.length === 1 && /(^|[\\/])(tiderun|cli\.js)$/.test(process.argv[1] ?? "");
if (isQuick && words[0] === "--version") process.stdout.write(`${manifest.version}\n`);
else if (isQuick && words[0] === "--help") process.stdout.write(overview.join("\n"));
else {
  await (await import("./program.ts")).runProgram(words);
  // An unfinished read of stdin would keep the process alive, and exiting at once would cut a pipe's output short.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  setImmediate(() => process.exit());
}

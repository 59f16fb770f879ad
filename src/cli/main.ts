#!/usr/bin/env node
// A reader that has gone, as with `| head`, must not stop a deploy halfway or change its exit code.
process.stderr.on("error", () => {});
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") return;
  process.stderr.write(`Could not write the output: ${error.message}\n`);
  process.once("exit", (code) => {
    process.exitCode = code || 1;
  });
});

// Node 22 and later can keep compiled code between runs. It only does so for files that are loaded afterwards.
(process.getBuiltinModule("node:module") as { enableCompileCache?: () => void }).enableCompileCache?.();
const { runProgram } = await import("./program.ts");

await runProgram(process.argv.slice(2));
// An unfinished read of stdin would keep the process alive, and exiting at once would cut a pipe's output short.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
setImmediate(() => process.exit());

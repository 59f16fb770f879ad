// A process that runs command lines one after another, for cli-pool.ts. It stands in for src/cli/main.ts.
// It is plain JavaScript because no compiler is loaded here.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

const [cli] = process.argv.slice(2);
const { runProgram } = createRequire(cli)("./program.cjs");

const print = (text) =>
  Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write(text, done))));

async function run({ args, input, cwd, env, endMark }) {
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.argv = [process.execPath, cli, ...args];
  process.exitCode = 0;
  const stdin = Readable.from(input ? [Buffer.from(input, "base64")] : [], { objectMode: false });
  Object.defineProperty(process, "stdin", { value: stdin, configurable: true });

  await runProgram(args);
  await print("");
  // A closed socket is listed until the event loop has gone round.
  await sleep(1);
  await sleep(1);
  // What a command leaves running must end with it, as it would for a user. The pipes are this process's own.
  if (process.getActiveResourcesInfo().some((type) => type !== "PipeWrap")) process.exit();
  await print(`${endMark}${process.exitCode}\n`);
}

process.on("message", (command) => void run(command));
process.on("disconnect", () => process.exit());

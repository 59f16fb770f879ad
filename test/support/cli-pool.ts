// Runs the built command line in processes that are kept between commands.
// Loading and compiling the program is most of a short command's work, and the suite runs over a thousand of them.
import { type ChildProcess, fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { collectOutput, type RunOptions, type Running, runningOf, STREAMS } from "./process.ts";

const HOST = join(import.meta.dirname, "cli-host.js");
const idle: ChildProcess[] = [];

function takeHost(cli: string): ChildProcess {
  const host = idle.pop();
  if (!host) return fork(HOST, [cli], { execArgv: [], stdio: ["ignore", "pipe", "pipe", "ipc"] });
  return host.connected ? host : takeHost(cli);
}

/** Passes on a stream's text up to `endMark`, and resolves to the number on the rest of that line. */
function readUntilMark(stream: Readable, endMark: string, onText: (text: string) => void): Promise<number> {
  return new Promise((resolve) => {
    let held = "";
    stream.setEncoding("utf8").on("data", function read(chunk: string) {
      const all = held + chunk;
      // The mark may arrive in two chunks, so what could be the start of it is held back.
      const start = all.lastIndexOf(endMark[0]!);
      const isMark = start >= 0 && endMark.startsWith(all.slice(start, start + endMark.length));
      held = isMark ? all.slice(start) : "";
      onText(isMark ? all.slice(0, start) : all);
      if (!held.endsWith("\n")) return;
      stream.off("data", read);
      resolve(Number(held.slice(endMark.length)));
    });
  });
}

/**
 * Like `launch`, for the command line. The command has the process to itself, so signals work, and a process that was
 * sent one is not used again. `env` is set after Node has started, so Node's own variables have no effect.
 */
export function launchPooled(cli: string, args: string[], { input, env, cwd }: RunOptions = {}): Running {
  const host = takeHost(cli);
  const endMark = `\0${randomUUID()} `;
  const output = collectOutput();
  let isOver = false;

  const marks = STREAMS.map((name) => readUntilMark(host[name]!, endMark, (text) => output.add(name, text)));
  const ended = new Promise<number | null>((resolve, reject) => {
    host.on("close", resolve).on("error", reject);
    void Promise.all(marks).then(([code]) => {
      host.off("close", resolve).off("error", reject);
      isOver = true;
      if (host.killed) host.kill("SIGKILL");
      else idle.push(host);
      resolve(code!);
    });
  });
  const encoded = input && Buffer.from(input).toString("base64");
  // A failure to send means that the host has gone, which `close` reports.
  host.send({ args, input: encoded, cwd: cwd ?? process.cwd(), env: { ...process.env, ...env }, endMark }, () => {});
  return runningOf(output, ended, (signal) => {
    if (!isOver) host.kill(signal);
  });
}

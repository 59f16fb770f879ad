import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";

export type Flags = Record<string, string | number | boolean>;

/** Starts one of the cluster's programs. It logs to the state folder, which is the working directory. */
export function daemon(program: string, flags: Flags, ...args: string[]): ChildProcess {
  const log = openSync(`logs/${program}.log`, "a");
  const options = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const child = spawn(program, [...options, ...args], { stdio: ["ignore", log, log] });
  closeSync(log);
  return child.on("exit", (code) => {
    if (!child.killed) throw new Error(`${program} ended with ${code}; see logs/${program}.log`);
  });
}

/** Writes a configuration file and returns its name. JSON is YAML too, so every program here reads it. */
export function configFile(name: string, content: object): string {
  writeFileSync(name, JSON.stringify(content, null, 2));
  return name;
}

/** Listens on loopback. Port 0 takes any free one. */
export async function listen(port: number): Promise<{ server: Server; port: number }> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  return { server, port: (server.address() as AddressInfo).port };
}

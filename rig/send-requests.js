// Sends requests at a steady rate until its input closes, and prints a line of JSON for each. requests.ts starts it.
import { Agent, get } from "node:http";
import { text } from "node:stream/consumers";

const { address, host, path, rate } = JSON.parse(process.argv[2]);
const agent = new Agent({ keepAlive: true });

async function send() {
  const time = Date.now();
  try {
    const reply = await new Promise((resolve, reject) => {
      const request = get({ host: address, path, headers: { host }, agent, timeout: 10_000 }, resolve);
      request.on("error", reject).on("timeout", () => request.destroy(new Error("no answer in 10s")));
    });
    console.log(JSON.stringify({ time, status: reply.statusCode, body: (await text(reply)).trim() }));
  } catch (error) {
    console.log(JSON.stringify({ time, status: 0, body: error.message }));
  }
}

// Requests are counted against the clock, so that a late timer does not lower the rate.
const began = performance.now();
let sent = 0;
const timer = setInterval(() => {
  for (; sent < ((performance.now() - began) / 1000) * rate; sent++) void send();
}, 1000 / rate);
process.stdin.resume().on("end", () => clearInterval(timer));

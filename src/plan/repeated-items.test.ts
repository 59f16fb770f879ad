import { expect, test } from "vitest";
import { containerOf, deployment } from "../../test/support/manifests.ts";
import { desiredOf } from "../../test/support/recorded.ts";

const port = (name?: string, protocol?: string) => ({
  containerPort: 53,
  ...(name && { name }),
  ...(protocol && { protocol }),
});
const portsOf = (ports: object[]) => containerOf(desiredOf([deployment({ container: { ports } })])[0]!.object).ports;

test.each([
  ["an exact repeat", [port("a"), port("a", "TCP")], [port("a")]],
  ["a repeat with no name", [port(undefined, "UDP"), port("a", "UDP")], [port("a", "UDP")]],
  ["a second name", [port("a"), port("b")], [port("a"), port("b")]],
  ["another protocol", [port(), port(undefined, "UDP")], [port(), port(undefined, "UDP")]],
])("a port with %s", (_, given, kept) => {
  expect(portsOf(given)).toEqual(kept);
});

test.each([
  [[port("a", "UDP"), port("b", "UDP")], "53/UDP 2 times"],
  [["a", "b", "c", "d"].map((name) => port(name)), "53/TCP 4 times"],
])("names that an apply cannot store are refused", (ports, message) => {
  expect(() => portsOf(ports)).toThrow(message);
});

import fc from "fast-check";
import nacl from "tweetnacl";
import { expect, test } from "vitest";
import { folderWith, trickyText, trickyValue, yamlOf } from "../../test/support/input.ts";
import { Refusal } from "../model/problem.ts";
import { decryptSecrets } from "./ejson.ts";
import { loadManifests } from "./load.ts";
import { emptyReport } from "./report.ts";

const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const pair = nacl.box.keyPair.fromSecretKey(Buffer.alloc(32, 1));
const publicKey = Buffer.from(pair.publicKey).toString("hex");
const keys = { [publicKey]: base64(`${"01".repeat(32)}\n`) };

function encrypt(text, recipient = pair.publicKey) {
  const [sender, nonce] = [nacl.box.keyPair(), nacl.randomBytes(24)];
  const box = nacl.box(Buffer.from(text), nonce, recipient, sender.secretKey);
  return `EJ[1:${base64(sender.publicKey)}:${base64(nonce)}:${base64(box)}]`;
}

const fileWith = (data, rest = {}) => ({
  _public_key: publicKey,
  kubernetes_secrets: { db: { _type: "Opaque", data } },
  ...rest,
});
const load = (file, context) =>
  loadManifests(
    { files: [folderWith({ "secrets.ejson": JSON.stringify(file), "a.yaml": yamlOf("A", "a") })] },
    context,
  );

test("each entry becomes a Secret", async () => {
  const file = fileWith({ password: encrypt("Grüß\n"), empty: encrypt(""), _user: "shop", __x: "z" });
  const { manifests, problems } = await load(file, { ejsonKeys: async () => keys });
  expect(problems).toEqual([]);
  expect(manifests[1].object).toEqual({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "db", labels: { name: "db" } },
    type: "Opaque",
    data: { password: base64("Grüß\n"), empty: "", user: base64("shop"), _x: base64("z") },
  });
});

test.each([
  ["with no cluster", fileWith({ a: encrypt("a") }), {}],
  ["with no Secrets", { _public_key: publicKey }, { ejsonKeys: () => Promise.reject(new Error("not needed")) }],
])("%s the file is left out, with a warning", async (_, file, context) => {
  expect(await load(file, context)).toMatchObject({
    manifests: [{}],
    problems: [],
    warnings: [{ code: "ignored-input" }],
  });
});

const good = fileWith({ a: encrypt("hunter2") });

test.each([
  ["plain text", fileWith({ a: "hunter2" }), keys, /db\.data\.a is not encrypted/],
  ["plain text under an underscore", { ...good, _notes: { a: ["hunter2"] } }, keys, /_notes\.a\[0\] is not encrypted/],
  ["a damaged value", fileWith({ a: "EJ[1:hunter2]" }), keys, /db\.data\.a cannot be decrypted/],
  [
    "a value for another key",
    fileWith({ a: encrypt("hunter2", nacl.box.keyPair().publicKey) }),
    keys,
    /data\.a cannot/,
  ],
  ["a number", fileWith({ a: 1 }), keys, /data\.a must be a string/],
  ["one key twice", fileWith({ a: encrypt("a"), _a: "hunter2" }), keys, /both a and _a/],
  ["no data", fileWith({}), keys, /needs data/],
  ["no type", { ...good, kubernetes_secrets: { db: { data: { _a: "a" } } } }, keys, /needs a _type/],
  ["no public key", { ...good, _public_key: "" }, keys, /_public_key/],
  ["no ejson-keys", good, undefined, /no Secret ejson-keys/],
  ["no private key", good, {}, /no private key/],
  ["a malformed private key", good, { [publicKey]: base64("hunter2") }, /64 hex/],
  ["the wrong private key", good, { [publicKey]: base64("02".repeat(32)) }, /not the one/],
])("refuses %s, and shows no value", async (_, file, stored, cause) => {
  const { problems, manifests } = await load(file, { ejsonKeys: async () => stored });
  expect(problems).toMatchObject([{ code: "invalid-ejson", message: expect.stringMatching(cause) }]);
  expect(JSON.stringify(problems)).not.toMatch(/hunter2|0202/);
  expect(manifests).toHaveLength(1);
});

test("any content gives Secrets or a refusal", async () => {
  const boxed = encrypt("a");
  const files = fc.oneof(
    trickyValue,
    trickyValue.map((data) => fileWith(data)),
    trickyValue.map((db) => ({ ...good, kubernetes_secrets: { db } })),
    fc
      .tuple(fc.nat(boxed.length), trickyText)
      .map(([at, text]) => fileWith({ a: boxed.slice(0, at) + text + boxed.slice(at + 1) })),
  );
  await fc.assert(
    fc.asyncProperty(files, async (value) => {
      const outcome = await decryptSecrets({ value, source: "f" }, async () => keys, emptyReport()).catch(
        (error) => error,
      );
      expect(outcome instanceof Refusal || Array.isArray(outcome)).toBe(true);
    }),
    { seed: 7, numRuns: 300 },
  );
});

// What an unquoted YAML scalar means to kubectl, which follows neither YAML 1.1 nor 1.2.

export type Scalar = string | number | bigint | boolean | null;

function spelt(value: Scalar, spellings: string): [string, Scalar][] {
  return spellings.split(" ").map((spelling) => [spelling, value]);
}

const WORDS = new Map([
  ...spelt(true, "y Y yes Yes YES on On ON true True TRUE"),
  ...spelt(false, "n N no No NO off Off OFF false False FALSE"),
  ...spelt(null, " ~ null Null NULL"),
  ...spelt(Infinity, ".inf .Inf .INF +.inf +.Inf +.INF"),
  ...spelt(-Infinity, "-.inf -.Inf -.INF"),
  ...spelt(Number.NaN, ".nan .NaN .NAN"),
]);

const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** Parses an integer. Undefined unless it fits in 64 bits. */
function integerOf(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (digits === undefined || digits.length > 100) return undefined;
  const size = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
  const value = sign === "-" ? -size : size;
  if (value < -(2n ** 63n) || value >= 2n ** (sign ? 63n : 64n)) return undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function plainValueOf(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  // After a leading dot, an underscore counts as nothing only between two digits.
  const bare = text.replaceAll(text.startsWith(".") ? /(?<=\d)_(?=\d)/g : /_/g, "");
  const float = FLOAT.test(bare) ? Number(bare) + 0 /* -0 becomes 0 */ : Number.NaN;
  return integerOf(bare) ?? (Number.isFinite(float) ? float : text);
}

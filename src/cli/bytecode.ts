// Compiling the program would be a fifth of a small deploy's time, so the build keeps V8's bytecode beside it.
import type { Script } from "node:vm";

// An import would be paid for by `--help` and `--version` too.
const builtin = process.getBuiltinModule.bind(process);

/** Bytecode is only good for the Node that made it. Any other finds no file, and compiles the program as usual. */
export const bytecodePath = (program: string): string => `${program}.${process.version}-${process.arch}.bytecode`;

/** A CommonJS file as a script, whose value is a function of `module` and `require`. */
export function scriptOf(program: string, cachedData?: Buffer): Script {
  const source = `(function (module, require) {${builtin("node:fs").readFileSync(program, "utf8")}\n})`;
  return new (builtin("node:vm").Script)(source, { filename: program, cachedData });
}

export function requireCompiled(program: string): unknown {
  const { existsSync, readFileSync } = builtin("node:fs");
  const bytecode = existsSync(bytecodePath(program)) ? readFileSync(bytecodePath(program)) : undefined;
  const loaded = { exports: {} };
  scriptOf(program, bytecode).runInThisContext()(loaded, builtin("node:module").createRequire(program));
  return loaded.exports;
}

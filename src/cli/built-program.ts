// The build puts this in the place of program.ts, which it bundles apart.
import { requireCompiled } from "./bytecode.ts";

const program = process.getBuiltinModule("node:path").join(import.meta.dirname, "program.cjs");

export const { runProgram } = requireCompiled(program) as typeof import("./program.ts");

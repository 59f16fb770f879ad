import { buildProgram } from "../../src/cli/program.ts";

/** The lines of `tiderun --help`, which the CLI prints without loading its parser. */
export function overview(): string {
  let text = "";
  const output = {
    writeOut: (part: string) => (text += part),
    getOutHelpWidth: () => 80,
    getOutHasColors: () => false,
  };
  buildProgram().configureOutput(output).outputHelp();
  return JSON.stringify(text.split("\n"));
}

// The source as the compiler sees it.
import { join } from "node:path";
import ts from "typescript";
import { ROOT } from "../bundle.ts";

export type Source = {
  checker: ts.TypeChecker;
  files: readonly ts.SourceFile[];
  /** What src/index.ts exports, by name. `signature` is there for a function. */
  exported: { name: string; symbol: ts.Symbol; signature: ts.Signature | undefined }[];
};

let compiled: Source | undefined;

export function source(): Source {
  return (compiled ??= compile());
}

function compile(): Source {
  const { config } = ts.readConfigFile(join(ROOT, "tsconfig.json"), (path) => ts.sys.readFile(path));
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const program = ts.createProgram(fileNames, options);
  const checker = program.getTypeChecker();
  const index = checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, "src/index.ts"))!)!;
  const exported = checker.getExportsOfModule(index).map((alias) => {
    const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
    return { name: alias.name, symbol, signature: checker.getTypeOfSymbol(symbol).getCallSignatures()[0] };
  });
  return {
    checker,
    files: fileNames.toSorted().map((name) => program.getSourceFile(name)!),
    exported: exported.toSorted((a, b) => a.name.localeCompare(b.name, "en")),
  };
}

export function commentOf(symbol: ts.Symbol | undefined): string | undefined {
  return ts.displayPartsToString(symbol?.getDocumentationComment(source().checker)).replaceAll("\n", " ") || undefined;
}

export function isOptional(property: ts.Symbol): boolean {
  const type = source().checker.getTypeOfSymbol(property);
  return type.isUnion() && type.types.some(({ flags }) => flags & ts.TypeFlags.Undefined);
}

/** The doc comment of each export of a file in src/, by name, in the file's order. */
export function exportCommentsIn(path: string): Map<string, string | undefined> {
  const { checker, files } = source();
  const file = files.find(({ fileName }) => fileName.endsWith(`/src/${path}`));
  if (!file) throw new Error(`There is no src/${path}.`);
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(file)!);
  return new Map(symbols.map((symbol) => [symbol.name, commentOf(symbol)]));
}

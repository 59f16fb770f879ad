export function code(text: string): string {
  return `\`${text}\``;
}

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "-"), ...rows].map(line).join("\n");
}

/** Text that was written for a terminal, and so may hold what Markdown would take for markup. */
export function plain(text: string): string {
  return text.replaceAll(/[<*]/g, String.raw`\$&`);
}

export function page(title: string, from: string, blocks: string[]): string {
  return [`<!-- \`npm run generate\` writes this page from ${from}. -->`, `# ${title}`, ...blocks].join("\n\n");
}

import { Argument, type Command } from "commander";
import { defineCommand } from "../command.ts";
import type { Shell } from "../completion/scripts.ts";

const SHELLS: readonly Shell[] = ["bash", "zsh", "fish"];

export function completionCommand(): Command {
  return defineCommand("completion", {
    summary: "Print a script that completes commands, flags and names",
    examples: {
      "bash, in ~/.bashrc": 'eval "$($0 completion bash)"',
      "zsh, in ~/.zshrc after compinit": 'eval "$($0 completion zsh)"',
      "fish, in ~/.config/fish/config.fish": "completion fish | source",
    },
  })
    .addArgument(new Argument("<shell>", "the shell").choices(SHELLS))
    .action(async (shell: Shell) => {
      const { SCRIPTS } = await import("../completion/scripts.ts");
      process.stdout.write(SCRIPTS[shell]);
    });
}

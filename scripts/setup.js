// Installs the development dependencies if they are missing. It is plain JavaScript because tsx is one of them.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename } from "node:path";

const { npm_config_global: isGlobal, npm_config_install_links: copies } = process.env;

// Left to go on, npm would report success, and leave a link to a temporary clone that it then deletes.
if (isGlobal === "true" && copies !== "true" && basename(process.cwd()).startsWith("git-clone")) {
  console.error("A global install from a git URL needs one more flag: npm install --global --install-links URL");
  process.exit(1);
}

if (!existsSync("node_modules/tsx")) {
  execSync("npm ci --ignore-scripts --include=dev --global=false", { stdio: ["ignore", 2, 2] });
}

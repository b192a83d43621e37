// Starts `policyc lsp` once a policy file is open.
import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const policyFiles = [
  "**/policyc.{toml,json}",
  "**/*.policyc.{toml,json}",
  "**/policyc/policy.toml",
  "**/.claude/{settings,settings.local}.json",
  "**/managed-settings.json",
  "**/.codex/config.toml",
  "**/.codex/rules/*.rules",
  "**/.srt-settings.json",
];

let client: LanguageClient | undefined;
let tried = false;
// Starts and stops take turns.
let queue = Promise.resolve();

function documentSelector() {
  const further = vscode.workspace.getConfiguration("policyc").get<string[]>("files", []);
  return [...policyFiles, ...further].map((pattern) => ({ scheme: "file", pattern }));
}

async function offerSettings(message: string): Promise<void> {
  if (await vscode.window.showErrorMessage(message, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "policyc.path");
  }
}

async function startIfWanted(): Promise<void> {
  const selector = documentSelector();
  if (tried || !vscode.workspace.textDocuments.some((open) => vscode.languages.match(selector, open) > 0)) return;
  tried = true;

  const setting = vscode.workspace.getConfiguration("policyc").get<string>("path") || "policyc";
  const command = setting.startsWith("~/") ? homedir() + setting.slice(1) : setting;
  // Not the workspace, where a relative path or PATH entry would find a program that came with the project.
  const options = { cwd: "/" };
  try {
    await promisify(execFile)(command, ["lsp", "--help"], { ...options, timeout: 30_000 });
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    void offerSettings(
      missing
        ? `Cannot find "${command}". Install policyc, or set policyc.path to where it is.`
        : `"${command} lsp" does not start. Upgrade policyc, or correct policyc.path.`,
    );
    return;
  }
  client = new LanguageClient("policyc", { command, args: ["lsp"], options }, { documentSelector: selector });
  await client.start();
}

async function stop(): Promise<void> {
  const running = client;
  client = undefined;
  tried = false;
  await running?.dispose();
}

function enqueue(step: () => Promise<void>): Promise<void> {
  queue = queue.then(step).catch(console.error);
  return queue;
}

function restart(): Promise<void> {
  void enqueue(stop);
  return enqueue(startIfWanted);
}

export function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("policyc.restart", restart),
    vscode.workspace.onDidOpenTextDocument(() => enqueue(startIfWanted)),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("policyc") && restart()),
  );
  return enqueue(startIfWanted);
}

export function deactivate(): Promise<void> {
  return enqueue(stop);
}

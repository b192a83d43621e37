// The packaged extension, in code-server, in a real browser. Screenshots are left in the build folder.
#include <unistd.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("the VS Code extension shows a diagnostic, or says that policyc is missing") {
  const std::string tools = source_path(".cache/editors/bin");
  const std::string extension = source_path("integrations/vscode");
  SKIP_UNLESS(have_program("chromium") && access((tools + "/code-server").c_str(), X_OK) == 0,
              "`scripts/setup slow` installs Chromium, and code-server if there is micromamba");
  World world(getuid());  // Another user may be unable to enter the checkout.
  world.environment["PATH"] = cat(tools, ':', world.environment["PATH"]);
  world.environment["NODE_PATH"] = extension + "/packaging/node_modules";
  world.environment["DBUS_SYSTEM_BUS_ADDRESS"] = "disabled:";
  world.environment["EXTENSIONS_GALLERY"] = "{}";
  world.environment["npm_config_update_notifier"] = "false";
  world.prepare(cat("cd ", shell_word(extension), R"(; npm run package -- --out "$HOME/policyc.vsix"
    code-server --extensions-dir "$HOME/extensions" --install-extension "$HOME/policyc.vsix")"));
  world.write("home/.local/share/code-server/User/settings.json",
              R"({"workbench.startupEditor": "none", "chat.disableAIFeatures": true, "files.autoSave": "off",
                  "files.hotExit": "off", "telemetry.telemetryLevel": "off"})");
  // code-server takes its PATH from a login shell.
  world.write("home/.local/share/code-server/Machine/settings.json", R"({"policyc.path": "~/../bin/policyc"})");
  world.write("ws/policyc.toml", "[network]\nalow = [\"example.com\"]\n");
  // The workspace is trusted here, and still must not choose the program.
  const std::string planted = world.write("ws/planted", "#!/bin/sh\ntouch \"$HOME/planted-ran\"\n");
  world.prepare("chmod +x planted");
  world.write("ws/.vscode/settings.json", cat(R"({"policyc.path": )", in_quotes(planted), '}'));

  Process server(world.launch({"code-server", "--bind-addr", "127.0.0.1:8080", "--auth", "none", "--disable-telemetry",
                               "--disable-update-check", "--disable-workspace-trust", "--extensions-dir",
                               world.path("home/extensions"), world.path("ws")}));
  REQUIRE(server.wait_for_output("HTTP server listening"));
  const auto browse = [&](const std::string& scene) {
    const Outcome outcome = world.outside(cat("node ", shell_word(source_path("tests/editors/drive_code_server.cjs")),
                                              R"sh( "$(command -v chromium)" http://127.0.0.1:8080/ )sh",
                                              shell_word(build_path(cat("vscode-", scene, ".png"))), ' ', scene));
    return outcome.out + outcome.err;
  };
  CHECK_THAT(browse("problem"), has(R"(problem: unknown key "network.alow")") && has("completion: unix_sockets"));
  world.prepare("rm ../bin/policyc");
  CHECK_THAT(browse("missing"), has("notice: Cannot find") && has("Install policyc, or set policyc.path"));
  CHECK(!world.exists("home/planted-ran"));
}

}  // namespace policyc::test

// `policyc doctor` says truly what holds on a machine, and its self-test touches nothing of the user's.
#include <poll.h>
#include <sys/inotify.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/self_test_trials.h"
#include "tests/support/catch.h"
#include "tests/support/file_calls.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

std::string engine_of_auto() {
  return lacks_user_namespaces() ? "supervisor" : lacks_listener() ? "namespaces" : "full";
}

/// Each trial's name, with its result and any reason.
std::map<std::string, std::string> trials_in(const nlohmann::json& report) {
  std::map<std::string, std::string> trials;
  for (const nlohmann::json& guarantee : report.at("guarantees")) {
    for (const nlohmann::json& trial : guarantee.at("trials")) {
      trials[trial.at("name")] = trial.at("result").get<std::string>() +
                                 (trial.contains("reason") ? ": " + trial.at("reason").get<std::string>() : "");
    }
  }
  return trials;
}

size_t processes_working_in(const std::string& folder) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(entry.path() / "cwd", ignored).string().starts_with(folder)) ++count;
  }
  return count;
}

UniqueFd watch_folder_for(const std::string& folder, uint32_t event) {
  UniqueFd watch(must(inotify_init1(IN_CLOEXEC), "watch a folder"));
  must(inotify_add_watch(watch.get(), folder.c_str(), event), "watch a folder");
  return watch;
}

bool event_came(const UniqueFd& watch) {
  pollfd ready{watch.get(), POLLIN, 0};
  return poll(&ready, 1, 60'000) == 1;
}

}  // namespace

TEST_CASE("doctor names the engine and the guarantees where a run works") {
  const World world(GENERATE(from_range(test_users())));
  REQUIRE(world.inside("true").status == 0);

  const Outcome text = world.policyc({"doctor"});
  CHECK(text.status == 0);
  CHECK_THAT(text.out, has("Landlock: ABI ") && has("holds    only allowed hosts are reachable"));

  const nlohmann::json report = nlohmann::json::parse(world.policyc({"doctor", "--json"}).out);
  CHECK(report.at("engine") == engine_of_auto());
  CHECK(report.at("landlock_abi") > 0);
  REQUIRE_FALSE(report.at("guarantees").empty());
  for (const nlohmann::json& guarantee : report.at("guarantees")) CHECK(guarantee.at("holds") == true);
}

TEST_CASE("every trial of doctor's self-test holds on each engine") {
  const World world(GENERATE(from_range(test_users())));
  const std::string engine = GENERATE("full", "supervisor", "namespaces");
  CAPTURE(engine);
  const Outcome outcome = world.policyc({"doctor", "--json", "--engine", engine});
  const nlohmann::json report = nlohmann::json::parse(outcome.out);
  if (engine != engine_of_auto() && engine_of_auto() != "full") {
    CHECK(outcome.status == 1);
    CHECK(report.at("engine").is_null());
    CHECK_THAT(report.at("self_test").at("fix"), has(lacks_listener() ? "seccomp listener" : "user namespaces"));
    return;
  }
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  CHECK(report.at("engine") == engine);
  CHECK(report.at("self_test").at("finished") == true);
  const auto trials = trials_in(report);
  CHECK(trials.size() == std::size(kTrials));
  for (const auto& [name, result] : trials) {
    CAPTURE(name, result);
    const bool host_may_refuse = name == "open_keyring" || (name == "make_namespace" && lacks_user_namespaces());
    if (!host_may_refuse || !result.starts_with("not_tested: it fails with no sandbox too")) CHECK(result == "holds");
  }
}

TEST_CASE("doctor reports a guard that does not work as broken") {
  NEEDS_LISTENER("mounts do the work of Landlock too");
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "bad_host");
  const Outcome text = world.outside("bad_host landlock policyc doctor --engine supervisor");
  CHECK(text.status == 1);
  CHECK_THAT(text.out, has("BROKEN   hidden paths cannot be read") &&
                           has("broken: a command cannot read a key in ~/.ssh") &&
                           has("do not rely on the supervisor"));

  const nlohmann::json report =
      nlohmann::json::parse(world.outside("bad_host landlock policyc doctor --engine supervisor --json").out);
  CHECK(trials_in(report).at("read_key") == "broken: it worked in the sandbox");
  CHECK(trials_in(report).at("read_token") == "holds");
  for (const nlohmann::json& guarantee : report.at("guarantees")) {
    if (guarantee.at("name") == "reads") CHECK(guarantee.at("holds") == false);
  }
}

TEST_CASE("doctor does not blame the sandbox for what a policy above its workspace forbids") {
  const World world;
  world.write("tmp/policyc.toml", "filesystem.read_only = true\nnetwork.deny = [\"127.0.0.0/8\"]\n");
  const Outcome outcome = world.policyc({"doctor", "--json"});
  CHECK(outcome.status == 0);
  const auto trials = trials_in(nlohmann::json::parse(outcome.out));
  for (const char* name : {"write_workspace", "connect_listed"})
    CHECK(trials.at(name) == cat("not_tested: ", world.path("tmp/policyc.toml"), " forbids it"));
}

TEST_CASE("doctor's self-test ignores the user's files and leaves nothing behind") {
  World world(GENERATE(from_range(test_users())));
  world.write("home/.config/policyc/policy.toml", "not a policy");
  world.write("ws/policyc.toml", "not a policy");
  for (const char* name : {"XDG_STATE_HOME", "XDG_CACHE_HOME"}) world.environment[name] = world.path("outside");
  const auto trees = [&] {
    std::string text;
    for (const char* name : {"home", "ws", "outside"}) text += describe_tree(world.path(name), TreeDetail::kExact);
    return text;
  };
  const std::string before = trees();
  const UniqueFd made = watch_folder_for(world.path("tmp"), IN_CREATE);
  CHECK(world.policyc({"doctor"}).status == 0);
  CHECK(event_came(made));
  CHECK(trees() == before);
  CHECK(std::filesystem::is_empty(world.path("tmp")));
  CHECK(processes_working_in(world.path()) == 0);
}

TEST_CASE("an interrupted or killed doctor leaves nothing behind") {
  const World world;
  const int number = GENERATE(SIGINT, SIGKILL);
  int status = 0;
  for (int tries = 0; status == 0 && tries < 20; ++tries) {  // It may finish before the signal is sent.
    const UniqueFd made = watch_folder_for(world.path("tmp"), IN_CREATE);
    const UniqueFd removed = watch_folder_for(world.path("tmp"), IN_DELETE);
    Process doctor(world.launch({"policyc", "doctor"}));
    REQUIRE(event_came(made));
    kill(-doctor.pid(), number);
    status = doctor.finish().status;
    if (number == SIGKILL) REQUIRE(event_came(removed));
    CHECK(std::filesystem::is_empty(world.path("tmp")));
    CHECK(processes_working_in(world.path("tmp/policyc-doctor-")) == 0);
  }
  CHECK(status == 128 + number);
}

TEST_CASE("doctor's probe does nothing outside its scratch folder") {
  const World world;
  const Outcome outcome = world.outside("policyc doctor-probe $$ 0 0 0");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("policyc doctor"));
  CHECK(std::filesystem::is_empty(world.path("ws")));
  CHECK_THAT(world.policyc({"--help"}).out, !has("probe"));
}

TEST_CASE("doctor refuses an engine that does not exist") {
  const Outcome outcome = World().policyc({"doctor", "--engine", "ful"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("unknown engine \"ful\""));
}

TEST_CASE("inside a sandbox doctor says to run it outside") {
  const World world;
  const Outcome text = world.inside("policyc doctor");
  CHECK(text.status == 1);
  CHECK_THAT(text.out, has("already a policyc sandbox") && has("to fix it: run `policyc doctor` in a terminal") &&
                           !has("holds") && !has("Linux 5.19"));
  CHECK(nlohmann::json::parse(world.inside("policyc doctor --json").out).at("engine").is_null());
}

TEST_CASE("where no engine can run doctor says what is missing and how to get it") {
  const World world;
  install_test_program(world, "bad_host");
  const Outcome outcome =
      world.outside(lacks_user_namespaces() ? "bad_host listener policyc doctor"
                                            : "bad_host listener unshare --map-root-user sh -c "
                                              "'echo 0 > /proc/sys/user/max_user_namespaces && exec policyc doctor'");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out, has("Engine:   none") && has("missing  seccomp listener") &&
                              has("missing  user namespaces") && has("user.max_user_namespaces") &&
                              has("Self-test: not tested") && !has("holds  "));
  CHECK(std::filesystem::is_empty(world.path("tmp")));
}

TEST_CASE("without user namespaces doctor says so and auto picks the supervisor engine") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  NEEDS_LISTENER("no engine is left");
  const World world(GENERATE(from_range(test_users())));
  // The limit belongs to the test's own user namespace.
  const std::string without_namespaces =
      R"(unshare --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"' - policyc )";
  REQUIRE(world.outside(without_namespaces + "run --engine full -- touch ran").status == 125);
  CHECK_FALSE(world.exists("ws/ran"));
  CHECK(world.outside(without_namespaces + "run -c 'touch ran && ! touch .mcp.json'").status == 0);

  CHECK_THAT(world.outside(without_namespaces + "doctor").out, has("missing  user namespaces") && has("to fix it: "));
  CHECK(nlohmann::json::parse(world.outside(without_namespaces + "doctor --json").out).at("engine") == "supervisor");
}

TEST_CASE("the fix names the installed AppArmor profile only where AppArmor restricts user namespaces") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  const World world(ordinary_user());
  const std::string profile = world.write("share/policyc/apparmor/policyc", "");
  // Both settings are changed only in the test's own namespaces.
  const auto with_setting = [&](const std::string& value, const std::string& arguments) {
    return world.outside(
        "unshare --map-root-user --mount sh -ec 'echo 0 > /proc/sys/user/max_user_namespaces; "
        "mount -t tmpfs none /proc/sys/kernel; echo " +
        value + " > /proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec policyc " + arguments + "' 2>&1");
  };
  for (const char* arguments : {"doctor", "run --engine full -- true"}) {
    CHECK_THAT(with_setting("1", arguments).out, has("sudo install -m 644 " + profile + " /etc/apparmor.d/"));
    CHECK_THAT(with_setting("0", arguments).out, has("user.max_user_namespaces") && !has("AppArmor"));
  }
}

}  // namespace policyc::test

#include "hooks/harness/claude_shell.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/files.h"
#include "base/sha256.h"
#include "base/text.h"
#include "hooks/harness/claude_script.h"
#include "state/ticket.h"

namespace policyc {
namespace {

constexpr std::string_view kEnvFileValue = "env-file";
constexpr std::string_view kTicketRoundValue = "ticket-round";
constexpr size_t kMaxEnvFileBytes = 1 << 20;
/// Clear of the numbers that scripts pick, and of those that shells keep for themselves.
constexpr int kCwdDescriptor = 217;

bool holds_wrapper(const std::string& env_file, const Session& session) {
  const Result<std::string> content = read_file(env_file, kMaxEnvFileBytes);
  return content && cat('\n', *content).find(cat('\n', session_wrapper(session))) != std::string::npos;
}

/// What a ticket is bound to. Ending a round voids all its tickets, as no round has an empty name.
std::string ticket_subject(std::string_view round, std::string_view command) { return cat(round, '\n', command); }

std::string open_ticket_round(const Session& session) {
  if (std::optional<std::string> round = session.get(kTicketRoundValue); round && !round->empty())
    return std::move(*round);
  std::string round = cat(getpid(), '.', std::chrono::system_clock::now().time_since_epoch().count());
  session.put(kTicketRoundValue, round);
  return round;
}

std::string unprompted_value(std::string_view command) { return "unprompted." + sha256_hex(command); }

/// The PermissionRequest hook runs beside the prompt, so a quick answer can come before it.
bool lacks_prompt(const Session& session, std::string_view command) {
  const std::string name = unprompted_value(command);
  for (int tries = 0; tries < 50; ++tries) {
    if (!session.get(name)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

/// Makes the file afresh, and returns a name for it that works in the sandbox. It goes in as a descriptor: a path that
/// was made writable could be exchanged for a link first.
std::string hand_over_cwd_file(const std::string& path) {
  unlink(path.c_str());
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // A command that ends its shell writes nothing, and Claude Code takes an empty file for a lost folder.
  const Result<std::string> folder = read_link_at(AT_FDCWD, "/proc/self/cwd");
  const bool ready = file && folder && write_all(file.get(), *folder + '\n');
  const int inherited = ready ? fcntl(file.get(), F_DUPFD, kCwdDescriptor) : -1;
  return inherited < 0 ? "/dev/null" : cat("/dev/fd/", inherited);
}

}  // namespace

std::string session_wrapper(const Session& session) {
  const Result<std::string> executable = read_link_at(AT_FDCWD, "/proc/self/exe");
  if (!executable) fail_to("find policyc's own executable", executable.error());
  return wrapper_line(*executable, session.id());
}

void add_wrapper_to(const std::string& env_file, const Session& session) {
  if (holds_wrapper(env_file, session)) return;
  const UniqueFd file(open(env_file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) fail_to(cat("write ", env_file));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (write_all(file.get(), '\n' + session_wrapper(session))) return;
  const int error = errno;
  // Half a line would break every command of the session.
  fail_to(cat(ftruncate(file.get(), size) == 0 ? "write " : "write or repair ", env_file), error);
}

void rely_on_wrapper_in(const std::string& env_file, const Session& session) { session.put(kEnvFileValue, env_file); }

bool wrapper_will_run(const Session& session) {
  const std::optional<std::string> env_file = session.get(kEnvFileValue);
  return env_file && holds_wrapper(*env_file, session);
}

std::string escalated_command(const Session& session, std::string_view command) {
  return with_ticket(command, issue_ticket(session, ticket_subject(open_ticket_round(session), command)));
}

// It writes nothing, because a command can fill the disk.
void cancel_tickets(const Session& session) { session.take(kTicketRoundValue); }

void require_prompt(const Session& session, std::string_view command) { session.put(unprompted_value(command), ""); }

void note_prompt(const Session& session, std::string_view command) { session.take(unprompted_value(command)); }

Execution prepare_claude_exec(const Session& session, std::vector<std::string> argv, const Environment& /*unused*/) {
  const bool from_wrapper = argv.size() == 4 && argv[1] == "-c" && argv[3] == kInnerShellName;
  const std::optional<ClaudeScript> script = from_wrapper ? read_claude_script(argv[2]) : std::nullopt;
  if (!script) return {.argv = std::move(argv)};
  if (lacks_prompt(session, script->command)) {
    throw Error(
        "nothing was run: this needs the user's approval, and Claude Code did not ask in this permission mode; "
        "tell the user what you need");
  }
  if (const std::optional<TicketedCommand> claim = split_ticket(script->command)) {
    const std::string round = session.get(kTicketRoundValue).value_or("");
    if (!redeem_ticket(session, claim->ticket, ticket_subject(round, claim->command))) {
      throw Error(
          "nothing was run: the leave to run this outside the sandbox has lapsed, or was never given; ask again");
    }
    std::string_view shown = claim->command;
    if (const std::string wrapper = session_wrapper(session); shown.starts_with(wrapper))
      shown.remove_prefix(wrapper.size());
    return {.argv = std::move(argv), .outside = true, .shown = std::string(shown)};
  }
  if (!script->cwd_file.empty()) argv[2] = with_cwd_file(argv[2], hand_over_cwd_file(script->cwd_file));
  return {.argv = std::move(argv)};
}

}  // namespace policyc

#include "cli/init_registries.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/host.h"

namespace policyc {
namespace {

constexpr size_t kMaxRegistryText = size_t{1} << 20;
constexpr size_t kMaxRegistriesPerSource = 16;
constexpr size_t kLongestSplitPath = 512;
constexpr std::chrono::seconds kManagerPatience(10);

enum class Via : uint8_t { kCommand, kVariable, kUserFile, kProjectFile };

struct RegistrySource {
  std::string_view preset;
  Via via;
  std::string_view what;     ///< A command, a variable, or a path that starts at the home folder or the workspace.
  std::string_view keyword;  ///< Only URLs that follow this on their line count.
  std::string_view moved_by = {};  ///< A variable that takes the place of a user file's first component.
};

// Cargo, uv and Maven have no quick and stable way to print their settings.
constexpr RegistrySource kRegistrySources[] = {
    {"node", Via::kCommand, "npm config list", "registry = "},
    {"node", Via::kCommand, "pnpm config get registry", ""},
    {"node", Via::kCommand, "yarn config get registry", ""},
    {"node", Via::kUserFile, ".yarnrc.yml", "npmRegistryServer"},
    {"node", Via::kProjectFile, ".npmrc", "registry"},
    {"node", Via::kProjectFile, ".yarnrc.yml", "npmRegistryServer"},
    {"python", Via::kCommand, "pip3 config list", "index-url"},
    {"python", Via::kVariable, "UV_DEFAULT_INDEX", ""},
    {"python", Via::kVariable, "UV_INDEX", ""},
    {"python", Via::kVariable, "UV_INDEX_URL", ""},
    {"python", Via::kUserFile, ".config/uv/uv.toml", "url", "XDG_CONFIG_HOME"},
    {"python", Via::kProjectFile, "requirements.txt", "index-url"},
    {"python", Via::kProjectFile, "uv.toml", "url"},
    {"python", Via::kProjectFile, "Pipfile", "url"},
    {"rust", Via::kUserFile, ".cargo/config.toml", "registry", "CARGO_HOME"},
    {"rust", Via::kUserFile, ".cargo/config.toml", "index", "CARGO_HOME"},
    {"rust", Via::kVariable, "RUSTUP_DIST_SERVER", ""},
    {"rust", Via::kProjectFile, ".cargo/config.toml", "registry"},
    {"rust", Via::kProjectFile, ".cargo/config.toml", "index"},
    {"go", Via::kCommand, "go env GOPROXY GOSUMDB", ""},
    {"java", Via::kUserFile, ".m2/settings.xml", "<url>"},
    {"java", Via::kUserFile, ".gradle/init.gradle", "url", "GRADLE_USER_HOME"},
    {"java", Via::kProjectFile, ".mvn/settings.xml", "<url>"},
    {"c++", Via::kCommand, "conan remote list", ""},
};

/// `url` is what follows "://". Nothing if a password could be mistaken for the host.
std::optional<std::string> registry_host(std::string_view url, uint16_t default_port) {
  std::string_view authority = url.substr(0, url.find('/'));
  const size_t at = url.find('@', authority.size());
  if (at != std::string_view::npos && url[at - 1] != '/') return std::nullopt;
  authority.remove_prefix(authority.rfind('@') + 1);
  const auto endpoint = Endpoint::parse(authority.substr(0, authority.find_first_of(",|?#\\")), default_port);
  if (!endpoint) return std::nullopt;
  const bool is_local = endpoint->host.address() == kLoopbackV4 || endpoint->host.address() == kLoopbackV6;
  return is_local ? cat("localhost:", endpoint->port) : endpoint->str();
}

std::string without_xml_comments(std::string_view text) {
  std::string kept;
  for (size_t start = 0; (start = text.find("<!--")) != std::string_view::npos;) {
    kept += text.substr(0, start);
    text.remove_prefix(std::min(text.find("-->", start), text.size()));
  }
  return cat(kept, text);
}

void collect_registries(std::string_view content, std::string_view keyword, const std::string& source,
                        std::vector<Registry>& found) {
  constexpr std::string_view kMark = "://";
  const size_t most = found.size() + kMaxRegistriesPerSource;
  const std::string text = without_xml_comments(content);
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    const size_t start = line.find(keyword);
    if (start == std::string_view::npos || line.starts_with('#') || line.starts_with(';')) continue;
    for (size_t mark = line.find(kMark, start); mark != std::string_view::npos && found.size() < most;) {
      const std::string_view scheme = line.substr(0, mark);
      const size_t next = line.find(kMark, mark + 1);
      std::string_view url = line.substr(0, next).substr(mark + kMark.size());
      url = url.substr(0, url.find_first_of(" \t\"'<"));
      mark = next;
      if (!scheme.ends_with("http") && !scheme.ends_with("https")) continue;
      if (const auto host = registry_host(url, scheme.ends_with('s') ? 443 : 80)) found.push_back({*host, source});
    }
  }
}

bool leads_into_workspace(const std::string& path, const Places& places) {
  // In a workspace that holds the home folder, the user's own programs and settings would all count as the project's.
  if (is_within(places.home, places.workspace)) return false;
  const ResolvedPath resolved = resolve_path(disk(), path);
  const auto is_inside = [&](const std::string& step) { return is_within(step, places.workspace); };
  return is_inside(resolved.path) || std::ranges::any_of(resolved.links, is_inside);
}

/// Whether some path in a variable, which may hold a list of paths or of options, leads into the workspace.
bool mentions_workspace(std::string_view value, const Places& places) {
  constexpr std::string_view kSeparators = ":;,|= \t\n\"'";
  if (is_within(places.home, places.workspace)) return false;
  // A separator may also be part of a name, so a path may start after any of them and end at any later one.
  for (size_t start = 0; (start = value.find('/', start)) != std::string_view::npos;) {
    size_t end = start;
    do {
      end = std::min(value.find_first_of(kSeparators, end + 1), value.size());
      if (leads_into_workspace(std::string(value.substr(start, end - start)), places)) return true;
    } while (end < value.size() && end - start < kLongestSplitPath);
    start = value.find_first_of(kSeparators, start);
  }
  return false;
}

/// Without what an activated virtual environment, `npm run` or direnv has pointed into the project.
Environment neutral_environment(const Places& places) {
  Environment neutral;
  for (const auto& [name, value] : places.environment) {
    if (!mentions_workspace(value, places)) neutral[name] = value;
  }
  std::vector<std::string> folders;
  const std::string search_path = variable(places.environment, "PATH");
  for (const std::string_view folder : split(search_path, ':')) {
    if (folder.starts_with('/') && !leads_into_workspace(std::string(folder), places)) folders.emplace_back(folder);
  }
  neutral["PATH"] = folders.empty() ? "/usr/bin:/bin" : join(folders, ":");
  // Asking must not download anything.
  neutral["COREPACK_ENABLE_NETWORK"] = "0";
  neutral["GOTOOLCHAIN"] = "local";
  neutral["npm_config_update_notifier"] = "false";
  return neutral;
}

[[noreturn]] void become_manager(const std::string& program, std::string_view command, const Environment& environment,
                                 int output) {
  std::vector<std::string> words;
  for (const std::string_view word : split(command, ' ')) words.emplace_back(words.empty() ? program : word);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  clearenv();
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  // Managers look for a project's settings from the current folder upwards, and only root can write to this one.
  if (setsid() >= 0 && chdir("/") == 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
      dup2(null, STDERR_FILENO) >= 0) {
    execv(argv[0], argv.data());
  }
  _exit(127);
}

/// Nothing if the stream does not end in time.
std::optional<std::string> read_patiently(int fd) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + kManagerPatience;
  std::string text;
  while (text.size() < kMaxRegistryText) {
    const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd readable{fd, POLLIN, 0};
    if (left <= 0 || poll(&readable, 1, static_cast<int>(left)) <= 0) break;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count <= 0) return text;
    text.append(buffer.data(), count);
  }
  return std::nullopt;
}

/// Empty if the program is not installed.
std::string ask_manager(std::string_view command, const Environment& environment, const Places& places) {
  const std::string search_path = variable(environment, "PATH");
  for (const std::string_view folder : split(search_path, ':')) {
    const std::string program = join_path(folder, command.substr(0, command.find(' ')));
    if (access(program.c_str(), X_OK) < 0 || leads_into_workspace(program, places)) continue;
    auto [answer, output] = make_pipe();
    const pid_t child = must(fork(), cat("start ", program));
    if (child == 0) become_manager(program, command, environment, output.get());
    output.reset();
    const std::optional<std::string> text = read_patiently(answer.get());
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    if (!text)
      tell(cat(command, " gave no usable answer in ", kManagerPatience.count(), " s; add its registry yourself"));
    return text.value_or("");
  }
  return {};
}

std::string registry_file_text(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxRegistryText);
  return text ? *text : "";
}

}  // namespace

std::vector<Registry> users_registries(std::string_view preset, const Places& places) {
  const Environment environment = neutral_environment(places);
  std::vector<Registry> found;
  for (const RegistrySource& source : kRegistrySources) {
    if (source.preset != preset) continue;
    const std::string what(source.what);
    if (source.via == Via::kCommand) {
      collect_registries(ask_manager(what, environment, places), source.keyword, what, found);
    } else if (source.via == Via::kVariable) {
      collect_registries(variable(environment, what), source.keyword, what, found);
    } else if (source.via == Via::kUserFile) {
      const std::string moved = variable(environment, source.moved_by);
      const std::string path =
          moved.starts_with('/') ? moved + what.substr(what.find('/')) : join_path(places.home, what);
      if (leads_into_workspace(path, places)) continue;
      collect_registries(registry_file_text(path), source.keyword, cat("your ", what), found);
    }
  }
  return found;
}

std::vector<Registry> projects_registries(std::string_view preset, const Places& places) {
  std::vector<Registry> found;
  for (const RegistrySource& source : kRegistrySources) {
    if (source.preset != preset || source.via != Via::kProjectFile) continue;
    const std::string path = resolve_path(disk(), join_path(places.workspace, source.what)).path;
    if (!is_within(path, places.workspace)) continue;
    collect_registries(registry_file_text(path), source.keyword, cat("this project's ", source.what), found);
  }
  return found;
}

}  // namespace policyc

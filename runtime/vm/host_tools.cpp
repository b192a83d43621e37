#include "runtime/vm/host_tools.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

bool is_replaceable(const Policy& policy, const std::string& path) {
  ResolvedPath resolved = resolve_path(disk(), path);
  resolved.links.push_back(resolved.path);
  return std::ranges::any_of(resolved.links, [&](const std::string& step) {
    const auto holds_it = [&](const std::string& folder) { return is_within(step, folder); };
    return holds_it(policy.places.workspace) || std::ranges::any_of(policy.files.shared_folders(), holds_it) ||
           policy.files.write(step).allowed();
  });
}

std::string find_host_tool(std::string_view name, const Policy* policy) {
  const std::string folders = cat("/usr/local/bin:/usr/bin:/bin:", variable(current_environment(), "PATH"));
  for (const std::string_view folder : split(folders, ':')) {
    const std::string path = join_path(folder, name);
    if (!folder.starts_with('/') || access(path.c_str(), X_OK) < 0) continue;
    if (policy == nullptr || !is_replaceable(*policy, path)) return resolve_path(disk(), path).path;
  }
  return {};
}

UniqueFd memory_file(std::string_view content) {
  UniqueFd file(memfd_create("policyc-vm", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content) || lseek(file.get(), 0, SEEK_SET) < 0) fail_to("make a file in memory");
  return file;
}

std::vector<char*> exec_words(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string run_host_tool(const Policy& policy, std::string_view package, const std::vector<std::string>& argv,
                          std::string_view input, const std::string& folder) {
  constexpr size_t kMostOutput = size_t{512} << 20;
  const std::string program = find_host_tool(argv[0], &policy);
  if (program.empty()) throw Error(cat(argv[0], " is missing; install the package ", package));
  std::vector<std::string> environment = {"PATH=/usr/bin:/bin", "LC_ALL=C"};
  for (const char* name : {"http_proxy", "https_proxy", "no_proxy"}) {
    if (const std::string value = variable(policy.places.environment, name); !value.empty())
      environment.push_back(cat(name, '=', value));
  }
  const UniqueFd given = memory_file(input);
  const UniqueFd complaints = memory_file({});
  auto [output, writer] = make_pipe();
  const pid_t child = must(fork(), cat("start ", argv[0]));
  if (child == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(given.get(), 0) == 0 && dup2(writer.get(), 1) == 1 &&
        dup2(complaints.get(), 2) == 2 && chdir(folder.c_str()) == 0) {
      execve(program.c_str(), exec_words(argv).data(), exec_words(environment).data());
    }
    _exit(127);
  }
  writer.reset();
  Result<std::string> text = read_all(output.get(), kMostOutput);
  output.reset();
  int status = -1;
  waitpid(child, &status, 0);
  if (text && status == 0) return std::move(*text);
  lseek(complaints.get(), 0, SEEK_SET);
  const Result<std::string> reason = read_all(complaints.get(), 1 << 16);
  throw Error(cat(argv[0], " failed: ", printable(reason ? trim(*reason) : "")));
}

}  // namespace policyc

// Usage: fuzz_replay TARGET PATH [SECONDS]
// Runs a target on a file, or on each in a folder. With SECONDS, it stretches them instead.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stretch.h"

namespace policyc::fuzz {
namespace {

Target find_target(const std::string& name) {
  const std::map<std::string, Target> targets = {{"dns", fuzz_dns},     {"git", fuzz_git},     {"glob", fuzz_glob},
                                                 {"hook", fuzz_hook},   {"host", fuzz_host},   {"http", fuzz_http},
                                                 {"lsp", fuzz_lsp},     {"rules", fuzz_rules}, {"shell", fuzz_shell},
                                                 {"socks", fuzz_socks}, {"tls", fuzz_tls},     {"vm", fuzz_vm}};
  if (!targets.contains(name)) throw Error(cat("there is no target ", in_quotes(name)));
  return targets.at(name);
}

std::vector<std::string> input_files(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) files.push_back(entry.path());
  if (files.empty()) throw Error(cat(printable(path), " has no inputs"));
  std::ranges::sort(files);
  return files;
}

std::string read_input(const std::string& path) {
  const Result<std::string> input = read_file(path, size_t{64} << 20);
  if (!input) fail_to(cat("read ", printable(path)), input.error());
  return *input;
}

int replay(const std::vector<std::string>& arguments) {
  const Target target = find_target(arguments[0]);
  std::vector<std::string> inputs;
  for (const std::string& file : input_files(arguments[1])) inputs.push_back(read_input(file));
  if (arguments.size() > 2) return stretch_inputs(target, inputs, std::stoi(arguments[2])) == 0 ? 0 : 1;
  for (size_t index = 0; const std::string& file : input_files(arguments[1])) {
    std::cout << file << std::endl;
    target(inputs[index++]);
  }
  return 0;
}

}  // namespace
}  // namespace policyc::fuzz

int main(int argc, char** argv) {
  policyc::fuzz::require(argc == 3 || argc == 4, "the arguments are TARGET PATH [SECONDS]");
  return policyc::fuzz::replay({argv + 1, argv + argc});
}

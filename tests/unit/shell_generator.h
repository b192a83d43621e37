// Seeded shell text that hides calls of the program `mark`, each with its own label as the first argument.
// The text is safe to run: it has no path, and names only builtins, stubs and the programs of `kGeneratedWrappers`.
#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace policyc::test {

inline constexpr std::string_view kGeneratedWrappers[] = {"bash",   "sh",    "env",  "timeout", "nice", "nohup",
                                                          "stdbuf", "xargs", "find", "flock",   "cat"};

class ShellGenerator {
 public:
  explicit ShellGenerator(unsigned seed) : random_(seed) {}

  std::string script();
  /// Adds or removes a little punctuation, which moves the ends of quotes, comments and heredocs.
  std::string damage(std::string text);

 private:
  size_t below(size_t limit) { return random_() % limit; }
  std::string_view pick(std::initializer_list<std::string_view> choices) {
    return choices.begin()[below(choices.size())];
  }

  std::string fill(std::string_view form, int depth);
  std::string statement(int depth);
  std::string command(int depth);
  std::string word(int depth);
  std::string expansion(int depth);
  std::string quoted(const std::string& text);

  std::mt19937 random_;
  size_t labels_ = 0;
};

}  // namespace policyc::test

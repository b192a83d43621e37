// The path of an HTTP request in its one normal form, which is both judged and sent.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

class RequestPath {
 public:
  /// From a request's target in origin form. Needless escapes are decoded, and empty, `.` and `..` segments resolved.
  /// Nothing if servers disagree on where it leads, as for `..%2f`, `..;`, a backslash or a control character.
  static std::optional<RequestPath> parse(std::string_view target);

  /// Without the query.
  const std::string& path() const { return path_; }
  /// What to send: the path, and the query as it came.
  std::string target() const { return path_ + query_; }

  /// `*` stays within a segment, and a segment `**` stands for any number of them. A path with an escaped slash must
  /// match whether or not the server takes that for a slash.
  bool matches(std::string_view pattern) const;

 private:
  std::string path_;
  std::string query_;
};

/// Why `text` cannot be a path in an http rule, with what to write instead; nothing if it can.
std::optional<std::string> request_pattern_problem(std::string_view text);

}  // namespace policyc

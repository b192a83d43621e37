// A TOML or JSON file as one kind of tree, in which every key and value knows where it was written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace policyc {

inline constexpr size_t kMaxDocumentBytes = size_t{1} << 20;
inline constexpr size_t kMaxDocumentDepth = 32;

/// Counted from 1, the column in code points. 0 when there is none.
struct Position {
  int line = 0;
  int column = 0;
};

struct Node {
  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kFloat, kDate, kString, kList, kTable };

  Kind kind = Kind::kNull;
  Position position;
  std::string text;            ///< A string's value, or the spelling of another scalar, such as "true" or "12".
  std::vector<Node> children;  ///< A list's items or a table's members, in the file's order.
  std::string key;             ///< For a member of a table.
  Position key_position;

  /// The member of a table with this key, or null.
  const Node* find(std::string_view name) const;
  bool is_true() const { return kind == Kind::kBoolean && text == "true"; }
};

/// "a string", "a list", ...
std::string_view describe(Node::Kind kind);

/// Something wrong at one place in a file.
struct Problem {
  std::string file;
  Position position;
  std::string message;  ///< Safe to print.
  std::string excerpt;  ///< The offending line, safe to print; may be empty.

  /// "file:line:column: message", then the excerpt on a line of its own.
  std::string str() const;
};

class DocumentError : public Error {
 public:
  explicit DocumentError(Problem problem) : Error(problem.str()), problem_(std::move(problem)) {}
  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
};

enum class RepeatedKeys : uint8_t { kRefuse, kKeep };

/// These take a file's bytes as they were saved (see `decode_text`), use `file` only in messages, and throw
/// DocumentError. A repeated key is an error unless it is to be kept. JSON may have comments and trailing commas.
Node parse_toml(std::string_view bytes, std::string_view file);
Node parse_json(std::string_view bytes, std::string_view file, RepeatedKeys repeated = RepeatedKeys::kRefuse);

bool is_json(std::string_view bytes, std::string_view file);

/// Tells the two apart by content, so it also serves a file whose name says nothing.
Node parse_document(std::string_view bytes, std::string_view file);

}  // namespace policyc

// What all stages of one analysis share: its limits, and its reasons for doubt.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

inline constexpr size_t kMaxShellNesting = 64;

class Inquiry {
 public:
  explicit Inquiry(size_t script_bytes);

  /// Counts one level of nesting for as long as it lives. Throws past the limit.
  class Level {
   public:
    explicit Level(Inquiry& inquiry);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --inquiry_.depth_; }

   private:
    Inquiry& inquiry_;
  };

  /// Throws if `more` levels below the present one are too many.
  void check_nesting(size_t more) const;

  /// Counts bytes that are read or copied. Throws past an allowance proportional to the script, which keeps time
  /// linear.
  void spend(size_t bytes);

  /// Makes the script opaque. The first reason is kept.
  void doubt(std::string_view reason);

  /// Bash runs the substitution in `a[$(x)]` wherever it takes a value as a number or as a variable's name. So a script
  /// is opaque if it both holds such text as data and evaluates a value.
  void note_code_in_data() { holds_code_ = true; }
  void note_evaluation() { evaluates_ = true; }

  /// Whether the text now being read is for a shell that may lack bash's extensions, as `sh` may.
  bool may_be_plain_sh() const { return plain_sh_; }
  void set_plain_sh(bool plain) { plain_sh_ = plain; }

  std::optional<std::string> reason_for_doubt() const;

 private:
  size_t allowance_;
  size_t depth_ = 0;
  std::optional<std::string> doubt_;
  bool plain_sh_ = false;
  bool holds_code_ = false;
  bool evaluates_ = false;
};

}  // namespace policyc

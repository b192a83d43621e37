// The values of a run's credentials, and the placeholders that the command has instead. Only the launcher holds these.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/http_policy.h"

namespace policyc {

struct Secret {
  const CredentialRule* rule;
  std::string placeholder;
  std::string value;
};

/// True if `from`, which is not empty, was there.
bool replace_everywhere(std::string& text, std::string_view from, std::string_view to);

/// Overwrites secrets in what a server sends back, with filler of the same length. Keep one for each connection.
class Scrubber {
 public:
  /// From now on, hides `text` as it is, in one case, percent-encoded, and within base64.
  void watch(std::string_view text);
  /// Whether there is nothing to hide. If there is, ask for `Accept-Encoding: identity`.
  bool empty() const { return patterns_.empty(); }

  /// For text that is whole, such as a response's head.
  void scrub(std::string& text) const;
  /// For the next piece of a body, without its chunk framing. Returns what can be passed on, which leaves out an
  /// unfinished word. How much that is does not depend on whether it starts a secret, or guesses could be tested.
  std::string feed(std::string_view piece);
  /// At the end of a body: what `feed` has held back.
  std::string finish();

 private:
  std::vector<std::string> patterns_;
  size_t longest_ = 0;
  bool has_only_words_ = true;
  std::string held_;
  std::string held_scrubbed_;
};

class Secrets {
 public:
  Secrets() = default;
  explicit Secrets(std::vector<Secret> secrets) : secrets_(std::move(secrets)) {}

  /// Puts the real values in one header's value, also within Basic authentication, for the credentials that go to
  /// `target`. Call it only for a request that travels over verified TLS. Each swap is taken off `left`.
  void swap(const Endpoint& target, std::string& header_value, size_t& left) const;
  /// Watches every credential that goes to `target`: a server may show a value later, and on another connection.
  Scrubber scrubber_for(const Endpoint& target) const;

 private:
  std::vector<Secret> secrets_;
};

}  // namespace policyc

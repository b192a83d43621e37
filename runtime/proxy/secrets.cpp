#include "runtime/proxy/secrets.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "runtime/proxy/base64_text.h"

namespace policyc {
namespace {

constexpr char kScrubFiller = 'X';  // Keeps JSON, URLs and base64 well-formed.
/// A shorter piece of base64 would turn up by chance.
constexpr size_t kShortestEncodedSecret = 8;

std::string percent_encoded_secret(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0 || std::string_view("-._~").find(static_cast<char>(letter)) != std::string::npos) {
      encoded += static_cast<char>(letter);
    } else {
      encoded += {'%', kDigits[letter >> 4], kDigits[letter & 15]};
    }
  }
  return encoded;
}

/// The base64 digits that depend only on `text`, when `offset` bytes of a group come before it.
std::string base64_core(std::string_view text, size_t offset) {
  const size_t first = (offset * 8 + 5) / 6;
  const size_t end = (offset + text.size()) * 8 / 6;
  return to_base64(cat(std::string(offset, '\0'), text)).substr(first, end - first);
}

/// Searches `original`, so that one match cannot hide another that overlaps it.
void fill_over_matches(const std::vector<std::string>& patterns, std::string_view original, std::string& scrubbed) {
  const char* const end = original.data() + original.size();
  for (const std::string& pattern : patterns) {
    for (const char* at = original.data(); at < end; ++at) {
      at = static_cast<const char*>(memmem(at, end - at, pattern.data(), pattern.size()));
      if (at == nullptr) break;
      std::fill_n(scrubbed.begin() + (at - original.data()), pattern.size(), kScrubFiller);
    }
  }
}

bool is_in_token_alphabet(unsigned char letter) {
  return std::isalnum(letter) != 0 ||
         std::string_view("-._~+/=%\\").find(static_cast<char>(letter)) != std::string::npos;
}

}  // namespace

bool replace_everywhere(std::string& text, std::string_view from, std::string_view to) {
  bool found = false;
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
    found = true;
  }
  return found;
}

void Scrubber::watch(std::string_view text) {
  if (text.empty()) return;
  std::vector<std::string> forms = {std::string(text), percent_encoded_secret(text), in_quotes(text)};
  forms.back() = forms.back().substr(1, forms.back().size() - 2);
  forms.push_back(ascii_lower(text));
  std::ranges::transform(text, std::back_inserter(forms.emplace_back()),
                         [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
  for (size_t offset = 0; offset < 3; ++offset) {
    std::string core = base64_core(text, offset);
    if (core.size() < kShortestEncodedSecret) continue;
    forms.push_back(core);
    std::ranges::replace(core, '+', '-');
    std::ranges::replace(core, '/', '_');
    forms.push_back(std::move(core));
  }
  for (std::string& form : forms) {
    std::string escaped = form;  // As some JSON encoders write it.
    replace_everywhere(escaped, "/", "\\/");
    longest_ = std::max(longest_, escaped.size());
    has_only_words_ = has_only_words_ && std::ranges::all_of(form, is_in_token_alphabet);
    for (std::string* pattern : {&form, &escaped}) {
      if (std::ranges::find(patterns_, *pattern) == patterns_.end()) patterns_.push_back(std::move(*pattern));
    }
  }
}

void Scrubber::scrub(std::string& text) const { fill_over_matches(patterns_, std::string(text), text); }

std::string Scrubber::feed(std::string_view piece) {
  held_ += piece;
  std::string scrubbed = std::move(held_scrubbed_.append(piece));
  fill_over_matches(patterns_, held_, scrubbed);
  const auto may_be_in_secret = [this](unsigned char letter) {
    return has_only_words_ ? is_in_token_alphabet(letter) : letter != '\n';
  };
  size_t passed = held_.size();
  while (passed > 0 && held_.size() - passed + 1 < longest_ && may_be_in_secret(held_[passed - 1])) --passed;
  held_.erase(0, passed);
  held_scrubbed_ = scrubbed.substr(passed);
  scrubbed.resize(passed);
  return scrubbed;
}

std::string Scrubber::finish() {
  held_.clear();
  return std::exchange(held_scrubbed_, {});
}

void Secrets::swap(const Endpoint& target, std::string& header_value, size_t& left) const {
  const auto swap_in = [&](std::string& text) {
    const size_t before = left;
    for (const Secret& secret : secrets_) {
      if (!secret.rule->goes_to(target)) continue;
      for (size_t at = 0; left > 0 && (at = text.find(secret.placeholder, at)) != std::string::npos; --left) {
        text.replace(at, secret.placeholder.size(), secret.value);
        at += secret.value.size();
      }
    }
    return left < before;
  };
  if (swap_in(header_value)) return;

  constexpr std::string_view kScheme = "basic ";
  const std::string_view value = trim(header_value);
  if (ascii_lower(value.substr(0, kScheme.size())) != kScheme) return;
  std::optional<std::string> login = from_base64(trim(value.substr(kScheme.size())));
  if (login && swap_in(*login)) header_value = cat("Basic ", to_base64(*login));
}

Scrubber Secrets::scrubber_for(const Endpoint& target) const {
  Scrubber scrubber;
  for (const Secret& secret : secrets_) {
    // A server drops the spaces around a header's value.
    if (secret.rule->goes_to(target)) scrubber.watch(trim(secret.value));
  }
  return scrubber;
}

}  // namespace policyc

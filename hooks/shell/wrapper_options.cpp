#include "hooks/shell/wrapper_options.h"

#include <algorithm>

#include "base/text.h"

namespace policyc {
namespace {

bool option_takes_value(const Wrapper& row, std::string_view name) {
  return list_has(row.valued, name) || list_has(row.folder, name) || list_has(row.script, name) ||
         list_has(row.split, name);
}

/// getopt accepts any start of a long option's name. Programs with subcommands mostly do not.
std::string complete_option(const Wrapper& row, std::string_view name) {
  std::string_view best;
  if (row.rest == Wrapper::Rest::kSubcommand) return std::string(name);
  for (const std::string_view list :
       {row.valued, row.attached, row.folder, row.script, row.split, row.shell, row.direct}) {
    for (const std::string_view option : split(list, ' ')) {
      if (option.starts_with(name) && (best.empty() || option == name)) best = option;
    }
  }
  return std::string(best.empty() ? name : best);
}

class ArgumentReader {
 public:
  ArgumentReader(const Wrapper& row, std::span<const Word> words) : row_(row), words_(words) {}

  WrapperArguments read() && {
    size_t operands = row_.operands;
    bool options_ended = false;
    while (!words_.empty()) {
      const std::string_view text = certain_text(words_.front());
      // Only an option that gives a script can follow the operands, as in `flock file -c text`.
      const bool past_operands = row_.operands > 0 && operands == 0;
      if (past_operands ? list_has(row_.script, text) : !options_ended && is_option(text)) {
        options_ended = words_.front().text == "--";
        read_option(take());
        if (!result_.options.empty() && list_has(row_.split, result_.options.back().name)) break;
      } else if (operands > 0) {
        take();
        --operands;
      } else if (row_.assignments && text.find('=') != std::string_view::npos) {
        result_.variables.emplace_back(text.substr(0, text.find('=')));
        take();
      } else if (row_.assignments && words_.front().text == "-") {
        take();
      } else if (row_.permutes) {
        result_.rest.push_back(take());
      } else {
        break;
      }
    }
    result_.rest.insert(result_.rest.end(), words_.begin(), words_.end());
    return std::move(result_);
  }

 private:
  bool is_option(std::string_view text) const {
    if (text.starts_with('+')) return row_.rest == Wrapper::Rest::kSubcommand;  // As in `cargo +nightly`.
    return text.starts_with('-') && words_.front().text != "-";
  }

  const Word& take() {
    const Word& word = words_.front();
    words_ = words_.subspan(1);
    result_.uncertain = result_.uncertain || word.may_split;
    return word;
  }

  void read_option(const Word& word) {
    if (word.text == "--") return;
    const std::string_view text = certain_text(word);
    if (text.starts_with("--")) {
      const size_t equals = text.find('=');
      result_.options.push_back({complete_option(row_, text.substr(0, equals))});
      if (equals != std::string_view::npos) {
        result_.options.back().value = word_after(word, equals + 1);
        return;
      }
    } else {
      for (size_t i = 1; i < text.size(); ++i) {
        WrapperOption& option = result_.options.emplace_back(WrapperOption{{text.front(), text[i]}});
        if (i + 1 < word.text.size() &&
            (option_takes_value(row_, option.name) || list_has(row_.attached, option.name))) {
          option.value = word_after(word, i + 1);
          return;
        }
      }
    }
    if (word.kind != Word::Kind::kLiteral) {
      result_.uncertain = true;
    } else if (!result_.options.empty() && !words_.empty() && option_takes_value(row_, result_.options.back().name)) {
      result_.options.back().value = take();
    }
  }

  const Wrapper& row_;
  std::span<const Word> words_;
  WrapperArguments result_;
};

}  // namespace

bool WrapperArguments::has(std::string_view list) const {
  return std::ranges::any_of(options, [list](const WrapperOption& option) { return list_has(list, option.name); });
}

WrapperArguments read_wrapper_arguments(const Wrapper& row, std::span<const Word> arguments) {
  return ArgumentReader(row, arguments).read();
}

std::string_view certain_text(const Word& word) {
  return std::string_view(word.text).substr(0, word.kind == Word::Kind::kLiteral ? word.text.size() : word.known_bytes);
}

Word word_after(const Word& word, size_t bytes) {
  return {word.text.substr(bytes), word.kind, word.known_bytes - std::min(bytes, word.known_bytes), word.may_split};
}

}  // namespace policyc

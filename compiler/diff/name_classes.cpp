#include "compiler/diff/name_classes.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <set>
#include <string_view>

namespace policyc::diff {
namespace {

/// A byte that starts no UTF-8 character is numbered from here.
constexpr char32_t kStrayBytes = 0x110000;

char32_t take_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t size = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  char32_t point = size == 1 ? lead : lead & (0xffU >> (size + 1));
  bool is_valid = lead < 0x80 || (size > 1 && size <= text.size());
  for (size_t i = 1; is_valid && i < size; ++i) {
    is_valid = (text[i] & 0xc0) == 0x80;
    point = point << 6 | (text[i] & 0x3f);
  }
  text.remove_prefix(is_valid ? size : 1);
  return is_valid ? point : kStrayBytes + lead;
}

std::string encoded(char32_t point) {
  if (point < 0x80 || point >= kStrayBytes) return {static_cast<char>(point & 0xff)};
  const int tail = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  std::string text = {static_cast<char>(0xff80U >> tail | point >> 6 * tail)};
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> 6 * i & 0x3f));
  return text;
}

/// A state of a pattern's automaton. The next element is the next state.
struct Element {
  enum class Kind : uint8_t { kOne, kStar, kEnd };
  Kind kind = Kind::kOne;
  bool negated = false;
  std::vector<std::pair<char32_t, char32_t>> ranges = {};

  bool takes(char32_t point) const {
    for (const auto& [low, high] : ranges) {
      if (point >= low && point <= high) return !negated;
    }
    return negated;
  }
};

Element set_element(std::string_view set) {
  Element element{.negated = set.starts_with('!') || set.starts_with('^')};
  if (element.negated) set.remove_prefix(1);
  while (!set.empty()) {
    const char32_t low = take_code_point(set);
    const bool is_range = set.size() > 1 && set[0] == '-';
    if (is_range) set.remove_prefix(1);
    element.ranges.emplace_back(low, is_range ? take_code_point(set) : low);
  }
  return element;
}

Element take_pattern_element(std::string_view& pattern) {
  const char first = pattern[0];
  if (first == '*' || first == '?') {
    pattern.remove_prefix(1);
    return {first == '*' ? Element::Kind::kStar : Element::Kind::kOne, true};
  }
  const size_t end = pattern.find(']', pattern.starts_with("[!") || pattern.starts_with("[^") ? 3 : 2);
  if (first == '[' && end != std::string_view::npos) {
    const std::string_view set = pattern.substr(1, end - 1);
    pattern.remove_prefix(end + 1);
    return set_element(set);
  }
  if (first == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
  const char32_t point = take_code_point(pattern);
  return {.ranges = {{point, point}}};
}

/// All the patterns' automata, run side by side.
class Product {
 public:
  using State = std::vector<size_t>;

  explicit Product(const std::vector<std::string>& patterns) {
    for (std::string_view pattern : patterns) {
      const size_t first = elements_.size();
      while (!pattern.empty()) elements_.push_back(take_pattern_element(pattern));
      elements_.push_back({Element::Kind::kEnd});
      if (first == 0) first_end = elements_.size() - 1;
      enter(first, start);
    }
  }

  State step(const State& state, char32_t point) const {
    State next;
    for (const size_t at : state) {
      if (elements_[at].takes(point)) enter(elements_[at].kind == Element::Kind::kStar ? at : at + 1, next);
    }
    std::sort(next.begin(), next.end());
    next.erase(std::unique(next.begin(), next.end()), next.end());
    return next;
  }

  /// A character of every stretch that `state` tells apart. Those that read well come first.
  std::vector<char32_t> alphabet(const State& state) const {
    std::set<char32_t> edges;
    for (const size_t at : state) {
      for (const auto& [low, high] : elements_[at].ranges) edges.insert({low - 1, low, high, high + 1});
    }
    std::vector<char32_t> points = {'x', 'y', '0', '-'};
    points.insert(points.end(), edges.begin(), edges.end());
    return points;
  }

  State ends(State state) const {
    std::erase_if(state, [&](size_t at) { return elements_[at].kind != Element::Kind::kEnd; });
    return state;
  }

  State start;
  size_t first_end = 0;

 private:
  void enter(size_t at, State& state) const {
    for (state.push_back(at); elements_[at].kind == Element::Kind::kStar;) state.push_back(++at);
  }

  std::vector<Element> elements_;
};

}  // namespace

std::vector<std::string> name_classes(const std::vector<std::string>& patterns, char separator, bool only_first,
                                      Work& work) {
  const Product product(patterns);
  const auto has_first = [&](const Product::State& state) { return !state.empty() && state[0] <= product.first_end; };
  std::vector<std::string> names;
  std::set<Product::State> seen;
  std::set<Product::State> classes;
  for (std::deque<std::pair<Product::State, std::string>> queue = {{product.start, ""}}; !queue.empty();
       queue.pop_front()) {
    const auto& [state, name] = queue.front();
    for (const char32_t point : product.alphabet(state)) {
      if (point == 0 || point == static_cast<char32_t>(separator) || point > kStrayBytes + 0xff) continue;
      if (point >= kStrayBytes && point < kStrayBytes + 0x80) continue;
      work.spend(3 * state.size() + 24);
      Product::State next = product.step(state, point);
      if ((only_first && !has_first(next)) || !seen.insert(next).second) continue;
      work.spend(name.size());
      const Product::State ends = product.ends(next);
      if ((!only_first || has_first(ends)) && classes.insert(ends).second) names.push_back(name + encoded(point));
      queue.emplace_back(std::move(next), name + encoded(point));
    }
  }
  return names;
}

}  // namespace policyc::diff

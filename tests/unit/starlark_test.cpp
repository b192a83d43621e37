#include <random>

#include "base/text.h"
#include "compiler/sources/starlark/evaluator.h"
#include "tests/support/catch.h"

namespace policyc::test {
namespace {

/// What the script passes to `show`, or "line: message".
std::string starlark_output(const std::string& script) {
  constexpr std::string_view kParameters[] = {"value"};
  starlark::Machine machine;
  std::vector<std::string> shown;
  const starlark::HostFunction show{{"show", kParameters, 1},
                                    [&](auto given) { shown.push_back(machine.str(given[0])); }};
  try {
    starlark::run_script(script, machine, {&show, 1});
  } catch (const starlark::ScriptError& error) {
    return cat(error.place.line, ": ", error.what());
  }
  return join(shown, " ");
}

std::string starlark_repeat(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

using ScriptAndOutput = std::pair<std::string, std::string>;

const ScriptAndOutput kStarlarkExpressions[] = {
    {R"('a' + "b" + '''c'd''')", "abc'd"},
    {R"("\x41\101\u00e9\t\q\"")", "AA\u00e9\t\\q\""},
    {R"(r"a\n\\")", R"(a\n\\)"},
    {R"("%s-%d-%r%%" % ("a", 2, "b"))", R"(a-2-"b"%)"},
    {R"("{} {} {x} {{}}".format(1, "b", x=None), "{1}{0}".format("a", "b"))", R"(("1 b None {}", "ba"))"},
    {"1 + 2 * 3 - -4, -7 // 2, -7 % 3, 7 % -3", "(11, -4, 2, -2)"},
    {"not 1 == 2, 0 or [] or 'x', 1 and 0, 0 and fail(1)", R"((True, "x", 0, 0))"},
    {"1 < 2, 2 <= 2, 'a' > 'b', 1 >= 2, [1] != [1], {1: 2} == {1: 2}", "(True, True, False, False, False, True)"},
    {"'b' in 'abc', 1 not in [1], 'k' in {'k': 0}", "(True, False, True)"},
    {"1 if False else 2 if True else 3", "2"},
    {"[1, 2, 3][-1], [1, 2, 3][1:], 'abc'[:-1], (1,)[5:], {(1, 2): 3}[(1, 2)]", R"((3, [2, 3], "ab", (), 3))"},
    {"[a + b for a in [1, 2] for b in [10, 20] if a + b != 21]", "[11, 12, 22]"},
    {"{v: k for k, v in {'b': 1, 'a': 2}.items()}", R"({1: "b", 2: "a"})"},
    {"' a  b c '.split(), 'a,,b'.split(','), 'a b c'.split(None, 1)",
     R"((["a", "b", "c"], ["a", "", "b"], ["a", "b c"]))"},
    {R"('-'.join('a\n\nb\n'.splitlines()).upper().replace('--', '+'))", "A+B"},
    {"' a '.strip() + 'xbx'.lstrip('x') + 'C '.rstrip().lower() + 'pd.s'.removeprefix('p').removesuffix('.s')",
     "abxcd"},
    {"'abc'.startswith(('x', 'a')), 'abc'.endswith('b')", "(True, False)"},
    {"list(range(3)), list(range(5, 0, -2)), len('ab' * 2), [0] * 2", "([0, 1, 2], [5, 3, 1], 4, [0, 0])"},
    {"sorted([2, 1]), reversed([1, 2]), enumerate([7]), zip([1, 2], [3])", "([1, 2], [2, 1], [(0, 7)], [(1, 3)])"},
    {"any([0, 1]), all([0, 1]), type(''), {}.get(1, 2), {1: 2}.values()", R"((True, False, "string", 2, [2]))"},
};

const ScriptAndOutput kStarlarkPrograms[] = {
    {"", ""},
    {"# only a comment", ""},
    {"'''A\ndocstring.'''\nv = 3; show(f'{{python}}{v}')", "{python}3"},
    {"a = [\n  1,  # one\n\n]\nb = a\nb += [2]\nb.extend(b)\nb[0] = 1 + \\\n 8\nshow(a)\n  ", "[9, 2, 1, 2]"},
    {"for i in range(9):\n  if i == 1:\n    continue\n\n # note\n  elif i == 3: break\n  else:\n    show(i)", "0 2"},
    {"def f(a, b=2, c=3):\n  for x in [a]:\n    return x, b, c\nshow(f(1, c=4))\nshow(f(b=0, a=5))",
     "(1, 2, 4) (5, 0, 3)"},
    {"x = 1\ndef f():\n  x = 2\n  pass\nshow(str(f()))\n[x for x in [3]]\nshow(x)", "None 1"},
    {"d = {}\nd['a'] = 1\nd.update({'b': 2})\na, (b,) = d.keys(), [0]\nshow(a)", R"(["a", "b"])"},
    {"x = [1, 2]\ndef f(y=x): return [[x + z for z in y] for x in x]\nshow(f())", "[[2, 3], [3, 4]]"},
    {"def f(n):\n  return n * f(n - 1) if n else 1\nshow(f(5))", "120"},
};

TEST_CASE("starlark expressions have their standard values") {
  for (const auto& [text, value] : kStarlarkExpressions) CHECK(starlark_output(cat("show((", text, "))")) == value);
}

TEST_CASE("starlark statements run in order with their own scopes") {
  for (const auto& [script, output] : kStarlarkPrograms) CHECK(starlark_output(script) == output);
}

TEST_CASE("starlark refuses what it does not support and names the line") {
  const ScriptAndOutput cases[] = {
      {"\nload('x', 'y')", "2: \"load\" is not supported"},
      {"f = lambda: 1", "1: \"lambda\" is not supported"},
      {"def f(*a): pass", "1: *args"},
      {"def f():\n  def g(): pass", "2: a function inside"},
      {"x = '''\n\n'''\nopen('f')", "4: \"open\" is not defined"},
      {"x = 'a\n'", "1: this string never ends"},
      {"x = [1,\n", "2: expected a value"},
      {"x = 1\n  y = 2", "2: this line is indented"},
      {"if 1:\n    x = 1\n  y = 2", "3: this indentation"},
      {"if 1:\n\tpass", "2: use spaces"},
      {"x = ['a' 'b']", "1: expected \"]\""},
      {"x = 1.5", "1: expected a name"},
      {"x = f'{1 + 1}'", "1: braces in an f-string"},
      {"x = 1 < 2 < 3", "1: comparisons cannot be chained"},
      {"return", "outside a function"},
      {"for x in []:\n  def f(): break", "2: \"break\" is outside a loop"},
      {"x = {1: 2, 1: 3}", "repeated"},
      {"x = {[]: 1}", "cannot be the key"},
      {"x = [1][1]", "out of range"},
      {"x = 1 // 0", "division by zero"},
      {"x = 'a'.title()", "\"title\" is not supported"},
      {"x = '\u00e9'[0]", "only for ASCII"},
      {"x = sorted([], reverse=True)", "too many arguments"},
      {"a, b = [1]", "cannot unpack"},
      {"x = [1]\nfor i in x:\n  x.append(i)", "3: a list cannot change"},
      {"show(1, value=2)", "twice"},
      {"if False: nope()", "1: \"nope\" is not defined"},
      {"x = 1\ndef f():\n  y = x\n  x = 2\nf()", "3: \"x\" has no value yet"},
      {"[x for x in [1]]\nx", "2: \"x\" is not defined"},
      {"def f(a, a): pass", "two parameters"},
      {"'{} {0}'.format(1)", "cannot mix"},
      {"show(None)", "does not take None"},
      {"show()", "needs the argument"},
      {"fail('no')", "1: \"no\""},
  };
  for (const auto& [script, message] : cases) CHECK_THAT(starlark_output(script), has(message));
}

TEST_CASE("starlark stops at its limits") {
  const ScriptAndOutput cases[] = {
      {"r = range(9999)\nfor a in r:\n  for b in r: pass", "steps"},
      {"def f(): f()\nf()", "levels deep"},
      {"x = " + starlark_repeat("[", 100000), "levels deep"},
      {"x = " + starlark_repeat("not ", 100000), "levels deep"},
      {"x = " + starlark_repeat("1 if 1 else ", 50000), "levels deep"},
      {"x = 1" + starlark_repeat("+1", 100000), "levels deep"},
      {"x = []\nx.append(x)\nx == x", "levels deep"},
      {"x = []\nx.append(x)\nstr(x)", "levels deep"},
      {"x = []\nfor i in range(60): x = [x, x]\nx == x", "steps"},
      {"x = 'a'\nfor i in range(99): x += x", "longer than"},
      {"x = [1]\nfor i in range(99): x += x", "items"},
      {"x = 'a' * 2000000000", "longer than"},
      {"x = range(2000000000)", "items"},
      {"x = 2\nfor i in range(99): x = x * x", "32 bits"},
  };
  for (const auto& [script, message] : cases) CHECK_THAT(starlark_output(script), has(message));
}

TEST_CASE("starlark ends a damaged script with a result or its own error") {
  std::vector<std::string> seeds;
  for (const auto& row : kStarlarkExpressions) seeds.push_back(cat("show((", row.first, "))"));
  for (const auto& row : kStarlarkPrograms) seeds.push_back(row.first + '\n');
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string script = seeds[random() % seeds.size()];
    const std::string& donor = seeds[random() % seeds.size()];
    const std::string piece = donor.substr(random() % donor.size(), random() % 6);
    script.replace(random() % script.size(), random() % 6, piece);
    CAPTURE(script);
    REQUIRE_NOTHROW(starlark_output(script));
  }
}

}  // namespace
}  // namespace policyc::test

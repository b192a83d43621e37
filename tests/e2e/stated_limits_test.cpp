// The limits of docs/limits.md at their boundaries: what reaches one is taken, and one more is refused by name.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

struct StatedLimit {
  const char* name;
  size_t most;
  const char* script;  ///< Uses $N of the thing, and succeeds if that is taken.
  const char* refusal;
};

constexpr const char* kLimitTools = R"sh(
  repeat() { perl -e 'print $ARGV[0] x $ARGV[1]' -- "$1" $(($2)); }
  padded() { printf %s "$1"; repeat ' ' "$2 - ${#1}"; }
  check() { cat >$1 && policyc run --policy $1 -- true; }
  event() { printf '{"session_id":"s","hook_event_name":"PreToolUse","cwd":"%s","tool_use_id":"c",' "$PWD"
            printf '"tool_name":"%s","tool_input":{"command":"' ${1:-Bash}; cat; printf '"}%s}' "$2"; }
  hook() { policyc hook codex >answer; cut -c-600 answer; ! grep -q '"deny"' answer; }
  message() { printf 'Content-Length: %d\r\n\r\n' $(wc -c <body); cat body; }
  start='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}'
  editor() { policyc lsp >answer; cut -c-600 answer; grep -q capabilities answer; }
)sh";

constexpr StatedLimit kStatedLimits[] = {
    {"bytes of a policy", 1 << 20, "padded 'version = 1' N | check p.toml", "the limit of 1 MiB"},
    {"nesting of values", 32, R"sh(echo '{"permissions":{},"a":'"$(repeat [ N-1)$(repeat ] N-1)}" | check s.json)sh",
     "nested at most 32"},
    {"nesting of extends", 16,
     R"sh(for ((i = 0; i < N; i++)); do echo "extends = ['$((i + 1)).toml']" >$i.toml; done; : >$N.toml
          policyc run --policy 0.toml -- true)sh",
     "at most 16 deep"},
    {"files of a policy", 64,
     R"sh(touch $(seq -f %g.toml 2 $N); echo "extends = [$(seq -f "'%g.toml'," 2 $N)]" | check p.toml)sh",
     "at most 64 files"},
    {"entries", 10'000, R"sh(echo "commands.deny = [$(seq -f "'a%g'," $N)]" | check p.toml)sh",
     "at most 10000 entries"},
    {"bytes of a path", 4095,
     R"sh(echo "filesystem.deny_write = ['/$(repeat $(repeat a 99)/ 40)$(repeat a N-4001)']" | check p.toml)sh",
     "at most 4095 bytes"},
    {"components of a path", 62, R"sh(echo "filesystem.deny_write = ['$(repeat a/ N)']" | check p.toml)sh",
     "at most 62 components"},
    {"bytes of a command pattern", 16'384, R"sh(echo "commands.deny = ['$(repeat a N)']" | check p.toml)sh",
     "at most 16384 bytes"},
    {"bytes of a request path", 1024,
     R"sh(echo "network.http = [{host = 'a.test', paths = ['/$(repeat a N-1)']}]" | check p.toml)sh",
     "at most 1024 bytes"},
    {"bytes of a set-up script", 65'536, R"sh(echo "task.setup = '$(repeat a N)'" | check p.toml)sh", "at most 64 KiB"},
    {"bytes of a credential", 16'384,
     R"sh(echo "credential = [{env = 'KEY', hosts = ['a.test']}]" | KEY=$(repeat a N) check p.toml)sh",
     "the limit is 16384 bytes"},
    {"Starlark nesting", 64, R"sh(echo "x = $(repeat [ N)$(repeat ] N)" | check p.rules)sh", "64 levels deep"},
    {"bytes of a Starlark string", 65'536, R"sh(echo "x = 'a' * $N" | check p.rules)sh", "longer than 65536"},
    {"items of a Starlark list", 65'536, R"sh(echo "x = range($N)" | check p.rules)sh", "65536 items"},
    {"bytes of a Starlark name", 256, R"sh(echo "$(repeat a N) = 1" | check p.rules)sh", "longer than 256 bytes"},
    {"Starlark parameters", 64, R"sh(echo "def f($(seq -s, -f a%g $N)): pass" | check p.rules)sh",
     "more than 64 parameters"},
    {"Codex rules", 10'000,
     R"sh(echo "for i in range($N): prefix_rule(pattern = [str(i)], decision = 'forbidden')" >p.rules
          policyc check p.rules)sh",
     "at most 10000 entries"},
    {"paths of a Codex profile", 1000,
     R"sh({ printf 'default_permissions = "p"\n[permissions.p.filesystem]\n'; seq -f '"/a/%g" = "deny"' $N; } >config.toml
          policyc check config.toml)sh",
     "at most 1000 paths"},
    {"nesting of Codex profiles", 16,
     R"sh(echo 'default_permissions = "p1"' >config.toml
          for ((i = 1; i < N; i++)); do echo "permissions.p$i.extends = 'p$((i + 1))'"; done >>config.toml
          echo "permissions.p$N.extends = ':workspace'" >>config.toml
          policyc check config.toml)sh",
     "more than 16 deep"},
    {"files of git's config", 500,
     R"sh(git init -q; { echo '[include]'; seq -f 'path = c%g' 2 $N; } >.git/config; (cd .git; touch $(seq -f c%g 2 $N))
          policyc run -- true)sh",
     "more than 500 files"},
    {"files of a patch", 10'000, R"sh(seq -f '*** Delete File: %g\n' $N | tr -d '\n' | event apply_patch | hook)sh",
     "more than 10000 files"},
    {"bytes of an HTTP header", 65'000,
     R"sh(printf '%s\r\n\r\n' "$(padded $'GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nX: y' N-4)" >request
          policyc run -c 'exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; cat request >&3; head -1 <&3' >answer
          cat answer; grep -q ' 403 ' answer)sh",
     " 431 "},
    {"bytes of git's config", 4 << 20,
     R"sh(git init -q; rm .git/config; padded '#' N >.git/config; policyc run -- true)sh", "larger than 4 MiB"},
    {"bytes of a command", 1 << 20, "padded true N | event | hook", "longer than"},
    {"nesting of a command", 64, R"sh(printf %s "$(repeat '( ' N-1)true$(repeat ' )' N-1)" | event | hook)sh",
     "more than 64 levels"},
    {"bytes of an event", 16 << 20, R"sh(padded "$(printf true | event)" N >e; hook <e)sh", "16 MiB at most"},
    {"nesting of an event", 64, R"sh(printf true | event Bash ",\"a\":$(repeat [ N-1)$(repeat ] N-1)" | hook)sh",
     "more than 64 deep"},
    {"bytes of an editor's message", 8 << 20, R"sh(padded "$start}" N >body; message | editor)sh", "8 MiB"},
    {"nesting of an editor's message", 64,
     R"sh(echo "$start,\"a\":$(repeat [ N-1)$(repeat ] N-1)}" >body; message | editor)sh", "at most 64 deep"},
    {"approvals", 256,
     R"sh(rm -f ~/.local/state/policyc/approvals/??????*; policyc allow a.test
          record=$(echo ~/.local/state/policyc/approvals/??????*)
          { head -2 $record; seq -f h%g.test 2 $N; } >r; sha256sum <r | cut -c-64 | cat r - >$record
          policyc allow last.test)sh",
     "at most 256 approvals"},
};

}  // namespace

TEST_CASE("each stated limit takes what reaches it and refuses one more", "[once]") {
  const StatedLimit& limit = kStatedLimits[GENERATE(range(size_t{0}, std::size(kStatedLimits)))];
  const World world;
  const Outcome taken = world.outside(cat("N=", limit.most, kLimitTools, limit.script));
  const Outcome refused = world.outside(cat("N=", limit.most + 1, kLimitTools, limit.script));
  INFO(limit.name << '\n' << (taken.out + taken.err).substr(0, 1000));
  CHECK(taken.status == 0);
  CHECK(refused.status != 0);
  CHECK_THAT(refused.out + refused.err, has(limit.refusal));
}

TEST_CASE("the words that wrappers pass on count towards the limit on copying", "[once]") {
  const World world;
  const auto with_wrappers = [&](int count) {
    return world
        .outside(cat(kLimitTools, R"sh(printf %s "$(repeat 'env ' )sh", count,
                     R"sh()true$(repeat ' a' 30000)" | event | hook)sh"))
        .out;
  };
  CHECK_THAT(with_wrappers(1), has("\"allow\""));
  CHECK_THAT(with_wrappers(8), has("too complex"));
}

TEST_CASE("a project with more repositories than can be protected is refused", "[once]") {
  const World world;
  const auto with_gitlinks = [&](int count) {
    world.prepare(cat("git init -q; seq -f '160000 ", std::string(40, '1'), "\tm/%g' ", count,
                      " | git update-index --index-info"));
    return world.inside("echo ran");
  };
  CHECK(with_gitlinks(50).out == "ran\n");
  CHECK_THAT(with_gitlinks(10'000).err, has("more than 50000 paths to protect"));
  CHECK_THAT(with_gitlinks(10'001).err, has("more than 10000 repositories"));
}

}  // namespace policyc::test

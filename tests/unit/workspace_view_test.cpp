// What a WorkspaceView remembers must never change an answer, so each is held against a fresh look at the disk.
#include "state/workspace_view.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/byte_stream.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/tree_search.h"
#include "state/change_stamp.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

constexpr const char* kNoStamps = "this file system's times are not relied on";

void let_stamps_settle() { usleep(35'000); }

/// A tree of 600 folders beside a home, and a search of it for `.env` that counts the folders it lists.
struct RememberedTree : Scratch {
  RememberedTree() {
    write("home/.profile", "");
    for (int i = 0; i < 200; ++i) write(cat("tree/p", i, "/lib/deep/", i % 50 == 0 ? ".env" : "file"), "");
    let_stamps_settle();
  }

  bool has_stamps() const {
    return static_cast<bool>(stamp_before_listing(UniqueFd(open(path("tree").c_str(), O_RDONLY | O_CLOEXEC)).get()));
  }

  /// Returns how many folders the view listed.
  size_t check_search() {
    const std::vector<TreeFind> fresh = disk().search(path("tree"), query);
    listed = 0;
    REQUIRE(view.search(path("tree"), query) == fresh);
    return listed;
  }

  std::vector<std::string> memos() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(memo_folder(path("home"))))
      paths.push_back(entry.path());
    return paths;
  }

  std::atomic<size_t> listed = 0;
  TreeQuery query{"env", [this](const std::string&, const std::vector<FolderEntry>& entries) {
                    ++listed;
                    std::vector<TreePick> picks;
                    for (const FolderEntry& entry : entries) {
                      const bool is_folder = entry.type == FileType::kFolder;
                      if (is_folder || entry.name == ".env") picks.push_back({entry, entry.name == ".env", is_folder});
                    }
                    return picks;
                  }};
  WorkspaceView view{disk(), path("home")};
};

}  // namespace

TEST_CASE("a second search lists only the folders that have changed") {
  RememberedTree tree;
  SKIP_UNLESS(tree.has_stamps(), kNoStamps);
  CHECK(tree.check_search() == 601);
  CHECK(tree.check_search() == 0);
  CHECK(tree.view.search(tree.path("tree"), tree.query).size() == 4);

  const std::string folder = tree.path("tree/p7/lib");
  struct stat before {};
  REQUIRE(stat(folder.c_str(), &before) == 0);
  tree.write("tree/p7/lib/.env", "");
  const std::array<timespec, 2> times = {before.st_atim, before.st_mtim};  // As tar and rsync put them back.
  REQUIRE(utimensat(AT_FDCWD, folder.c_str(), times.data(), 0) == 0);
  CHECK(tree.check_search() == 1);

  tree.query.key = "another";
  CHECK(tree.check_search() == 601);
}

TEST_CASE("a remembered search agrees with a fresh one after any changes") {
  namespace fs = std::filesystem;
  RememberedTree tree;
  std::mt19937 random(GENERATE(1, 2));
  const auto some_path = [&] {
    constexpr const char* kNames[] = {"lib", "deep", ".env", "other"};
    std::string path = tree.path(cat("tree/p", random() % 60));
    for (size_t depth = random() % 4; depth > 0; --depth) path += cat('/', kNames[random() % 4]);
    return path;
  };
  for (int round = 0; round < 30; ++round) {
    for (size_t changes = round % 3 == 0 ? 150 : 5; changes > 0; --changes) {
      const std::string path = some_path();
      std::error_code ignored;
      switch (random() % 6) {
        case 0:
          fs::create_directories(path, ignored);
          break;
        case 1:
          fs::remove_all(path, ignored);
          break;
        case 2:
          fs::rename(path, some_path(), ignored);
          break;
        case 3:
          fs::create_symlink(tree.path("tree/p100"), path + "/other", ignored);
          break;
        case 4:
          renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, some_path().c_str(), RENAME_EXCHANGE);
          break;
        default:
          mknod((path + "/.env").c_str(), S_IFREG | 0600, 0);
      }
    }
    if (round % 2 == 0) let_stamps_settle();
    tree.check_search();
  }
}

TEST_CASE("a folder that has only just changed gets no stamp") {
  const RememberedTree tree;
  SKIP_UNLESS(tree.has_stamps(), kNoStamps);
  const UniqueFd folder(open(tree.path("tree").c_str(), O_RDONLY | O_CLOEXEC));
  int refused = 0;  // A busy machine may let some of them settle.
  for (int i = 0; i < 20; ++i) {
    tree.write(cat("tree/new", i), "");
    if (!stamp_before_listing(folder.get())) ++refused;
  }
  CHECK(refused > 0);
  CHECK(!stamp_before_listing(UniqueFd(open("/proc", O_RDONLY | O_CLOEXEC)).get()));
}

TEST_CASE("a memo that is damaged or open to others is not used") {
  RememberedTree tree;
  SKIP_UNLESS(tree.has_stamps(), kNoStamps);
  tree.check_search();
  REQUIRE(tree.memos().size() == 1);
  const std::string memo = tree.memos().front();
  const std::string whole = *read_file(memo, kMaxMemoBytes);
  for (size_t at = 0; at < whole.size(); at += whole.size() / 12) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    for (const std::string& content : {damaged, whole.substr(0, at)}) {
      write_file_atomically(memo, content);
      CHECK(tree.check_search() == 601);
    }
  }
  CHECK(tree.check_search() == 0);
  REQUIRE(chmod(memo.c_str(), 0666) == 0);
  CHECK(tree.check_search() == 601);
  REQUIRE(unlink(memo.c_str()) == 0);
  REQUIRE(mkfifo(memo.c_str(), 0600) == 0);
  CHECK(tree.check_search() == 601);
  CHECK(tree.check_search() == 0);
}

TEST_CASE("no memo is read through a link") {
  const RememberedTree tree;
  const MemoStore store(tree.path("home"));
  store.save("key", "content");
  REQUIRE(store.load("key") == "content");
  std::filesystem::rename(memo_folder(tree.path("home")), tree.path("tree/memos"));
  std::filesystem::create_symlink(tree.path("tree/memos"), memo_folder(tree.path("home")));
  CHECK(!store.load("key"));
}

TEST_CASE("memos are bounded, and make no home") {
  const RememberedTree tree;
  const MemoStore store(tree.path("home"));
  for (size_t i = 0; i < kMaxMemos + 5; ++i) store.save(cat(i), cat("content ", i));
  CHECK(tree.memos().size() == kMaxMemos);
  CHECK(store.load(cat(kMaxMemos + 4)) == cat("content ", kMaxMemos + 4));
  const std::string large(kMaxMemoBytes / 2, 'x');
  store.save("one", large);
  store.save("two", large);
  CHECK(!store.load("one"));
  CHECK(store.load("two").has_value());

  MemoStore(tree.path("absent")).save("key", "content");
  CHECK(!tree.exists("absent"));
}

TEST_CASE("a file's summary is remembered only while nothing can have changed it") {
  const RememberedTree tree;
  const std::string path = tree.write("large", std::string(1 << 20, 'a'));
  int reads = 0;
  const FileQuery query{"first", 2 << 20, [&](ByteStream& in) {
                          ++reads;
                          return std::string(in.take(1));
                        }};
  const auto summary = [&] { return *tree.view.summarise(path, query); };
  let_stamps_settle();
  SKIP_UNLESS(stamp_before_reading(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get()), kNoStamps);
  CHECK(summary() + summary() == "aa");
  CHECK(reads == 1);

  // The second write through the mapping leaves the file's times as they are.
  void* mapping = mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC)).get(), 0);
  REQUIRE(mapping != MAP_FAILED);
  *static_cast<char*>(mapping) = 'b';
  let_stamps_settle();
  CHECK(summary() == "b");
  *static_cast<char*>(mapping) = 'c';
  CHECK(summary() == "c");
  munmap(mapping, 1);
}

TEST_CASE("a stream gives the same from a file as from memory") {
  const Scratch scratch;
  std::mt19937 random(GENERATE(1, 2, 3));
  std::string content(3 << 20, 'x');
  for (char& c : content) c = static_cast<char>(random() % 50'000 == 0 ? 0 : 1 + random() % 100);
  const UniqueFd file(open(scratch.write("file", content).c_str(), O_RDONLY | O_CLOEXEC));
  ByteStream held(content);
  ByteStream streamed(file.get(), content.size());
  while (!held.failed()) {
    const size_t count = random() % (random() % 4 == 0 ? 100'000 : 100);
    REQUIRE((streamed.take(count) == held.take(count)));
    if (count % 3 == 0) REQUIRE((streamed.take_until('\0') == held.take_until('\0')));
    held.skip(count);
    streamed.skip(count);
    REQUIRE(streamed.left() == held.left());
  }
  CHECK(streamed.failed());

  ByteStream cut_short(file.get(), content.size() + 1);
  CHECK(cut_short.take_until('\xff').empty());
  CHECK(cut_short.failed());
}

TEST_CASE("a parallel loop does each item once, passes on an error, and leaves no thread") {
  in_parallel(1000, 16, [](size_t, size_t) {});  // A sanitizer starts a thread of its own with the first.
  const size_t threads = disk().list("/proc/self/task")->size();
  std::vector<int> done(10'001);
  in_parallel(done.size(), 16, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) ++done[i];
  });
  CHECK(disk().list("/proc/self/task")->size() <= threads);
  CHECK((done == std::vector<int>(done.size(), 1)));
  CHECK_THROWS_AS(in_parallel(1000, 16, [](size_t, size_t) { throw Error("failed"); }), Error);
}

}  // namespace policyc::test

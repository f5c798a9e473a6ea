#include "tests/unit/catch.h"
#include "tests/unit/replay.h"

namespace ocs {
namespace {

using Lines = std::vector<std::string>;

// Starts a simulated process 10, which runs the program "a" mapped at 0x10000.
void start_command(Replay& replay) {
  replay.pipeline.processes.expect(10);
  replay.exec(10, 10, "a");
  replay.map(11, 10, 0x10000, "a");
}

TEST_CASE("a child has its parent's code until it execs") {
  Replay replay;
  start_command(replay);
  replay.fork(20, 10, 11);
  replay.exec(30, 11, "b");
  replay.map(31, 11, 0x10000, "b");
  // The samples reach the pipeline only after process events that are later than some of them.
  replay.sample(25, 11, {0x10200, 0x10010});
  replay.sample(35, 11, {0x10300, 0x10010});
  replay.sample(36, 10, {0x10400, 0x10010});
  replay.exit(40, 11, 3);
  CHECK(replay.take() == Lines{"11 b exit 3: a+10 a+200: b+10 b+300", "10 a: a+10 a+400"});
  CHECK(replay.take().empty());
}

TEST_CASE("a process that is too short to be sampled is still listed") {
  Replay replay;
  start_command(replay);
  replay.fork(20, 10, 11);
  replay.exit(21, 11, 0);
  CHECK(replay.take() == Lines{"11 a exit 0"});
}

TEST_CASE("a tick that interrupts the walk of a wait takes none of its frames") {
  Assembler assembler;
  const auto send = [&](ocs_record_type type, Time time, std::uint16_t series,
                        std::uint64_t token) {
    ocs_sample record{};
    record.header = {time, 10, 10, static_cast<std::uint16_t>(type), 1, 0};
    record.series = series;
    record.status = OCS_COMPLETE;
    record.tokens[0] = token;
    const auto walk =
        assembler.add(std::as_bytes(std::span(&record, 1)).first(offsetof(ocs_sample, tokens) + 8));
    return walk ? walk->tokens : std::vector<std::uint64_t>();
  };
  CHECK(send(OCS_RECORD_TOKENS, 20, OCS_SERIES_WAIT, 1).empty());
  CHECK(send(OCS_RECORD_SAMPLE, 21, OCS_SERIES_CPU, 7) == std::vector<std::uint64_t>{7});
  CHECK(send(OCS_RECORD_SAMPLE, 20, OCS_SERIES_WAIT, 2) == std::vector<std::uint64_t>{1, 2});
}

TEST_CASE("a reused PID is another process") {
  Replay replay;
  start_command(replay);
  replay.fork(20, 10, 11);
  replay.exit(30, 11, 1);
  replay.fork(40, 10, 11);
  replay.exec(41, 11, "b");
  replay.map(42, 11, 0x10000, "b");
  replay.sample(25, 11, {0x10200});
  replay.sample(45, 11, {0x10200});
  CHECK(replay.take() == Lines{"11 a exit 1: a+200", "11 b: b+200"});
}

TEST_CASE("a PID that passes to a process which we do not follow is left alone") {
  Replay replay;
  start_command(replay);
  replay.fork(20, 10, 11);
  replay.fork(40, 99, 11);
  replay.exec(41, 10, "c");
  replay.map(42, 11, 0x10000, "private");
  replay.sample(25, 11, {0x10200});
  CHECK(replay.take() == Lines{"11 a: a+200"});
  CHECK_FALSE(replay.pipeline.processes.is_alive(11));
}

TEST_CASE("after lost events, a sample is marked unless its code is certain") {
  Replay replay;
  start_command(replay);
  replay.map(12, 10, 0x20000, "old");
  replay.proc[10] = {{Replay::mapping(0x10000, "a"), Replay::mapping(0x20000, "new")}, "a", ""};
  replay.lose_events(20, 30);
  for (const Time time : {15U, 25U, 35U}) replay.sample(time, 10, {0x10200, 0x20010});
  CHECK(replay.take() == Lines{"10 a: old+10 a+200: [code replaced] a+200: new+10 a+200"});
}

TEST_CASE("a frame that was walked by a replaced file's table is not believed") {
  Replay replay;
  start_command(replay);
  replay.map(20, 10, 0x20000, "b");
  for (const Time as_of : {15U, 25U})
    replay.sample(30, 10, {0x10200, 0x20200, 0x10010}, OCS_COMPLETE, as_of);
  CHECK(replay.take() == Lines{"10 a: [code replaced] a+200: a+10 b+200 a+200"});
}

TEST_CASE("a sample waits for its table, and is then walked from its copy") {
  Replay replay;
  start_command(replay);
  replay.copy_stack(20, 10, 0x10200, 0x10010);
  replay.sample(20, 10, {}, OCS_TABLE_PENDING);
  CHECK(replay.take().empty());
  SECTION("the table comes, even after the exit") {
    replay.exit(30, 10, 0);
    replay.finish_loading("a");
    CHECK(replay.take() == Lines{"10 a exit 0: a+10 a+200"});
  }
  SECTION("the recording ends first") {
    replay.pipeline.unwinder.give_up();
    CHECK(replay.take() == Lines{"10 a: [table not ready] a+200"});
    CHECK(replay.pipeline.aggregator.tally(SeriesId::kCpu).incomplete() == 1);
  }
}

TEST_CASE("a sample whose copy was lost is marked") {
  Replay replay;
  start_command(replay);
  replay.sample(20, 10, {}, OCS_TABLE_PENDING);
  replay.sample(21, 10, {});
  replay.sample(22, 10, {ocs_repeat_token(3, 5) - 1});
  CHECK(replay.take() == Lines{"10 a: [table not ready]: [unreadable stack]: [unreadable stack]"});
}

TEST_CASE("the time that an exit takes goes to the stack that asked for it") {
  Replay replay;
  start_command(replay);
  replay.finish_loading("a");
  replay.copy_stack(20, 10, 0x10300, 0x10010, OCS_RECORD_FINAL_STACK);
  replay.exit(21, 10, 0);
  replay.sample(22, 10, {}, OCS_NO_USER_STACK);
  CHECK(replay.take() == Lines{"10 a exit 0: a+10 a+300"});
}

TEST_CASE("of all processes, only those that run OCaml are kept") {
  Replay replay({.all = true});
  for (const auto& [pid, name] : {std::pair(10U, "ocaml"), {11U, "shell"}}) {
    replay.exec(pid, pid, name);
    replay.map(pid, pid, 0x10000, name);
    replay.sample(20, pid, {0x10200});
  }
  replay.finish_loading("shell", ocaml::Kind::kOther);
  replay.finish_loading("ocaml");
  CHECK(replay.take() == Lines{"10 ocaml: ocaml+200"});
  CHECK(replay.published.at(10).ignored == 0);
  CHECK(replay.published.at(11).ignored == 1);
}

TEST_CASE("a process whose exit was lost is forgotten") {
  Replay replay;
  start_command(replay);
  REQUIRE(replay.published.contains(10));
  for (const Time time : {kSecond, 2 * kSecond}) {
    replay.fork(time, 99, 98);
    replay.pipeline.forget_old();
  }
  CHECK(replay.published.empty());
}

}  // namespace
}  // namespace ocs

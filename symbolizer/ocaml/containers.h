// The layouts of the standard containers and of Lwt's promises. A heap snapshot shows each as one
// frame, and recognises some of them by their shape.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace ocs::ocaml {

// One form that a block inside a container can have. In `fields`, a capital letter is the part that
// the field points to, and the other letters are those of kContents. A last `*` repeats the first.
struct Cell {
  char part;  // The container's own block is the part 'A'.
  std::uint8_t tag;
  std::string_view fields;
  bool is_element = false;
};

constexpr char kOuterPart = 'A';

struct Content {
  char letter;
  std::string_view label;
};
constexpr char kKey = 'k';
constexpr char kValue = 'v';
constexpr char kElement = 'e';
constexpr char kInteger = 'i';
inline constexpr std::array<Content, 6> kContents = {{{kKey, "key"},
                                                      {kValue, "value"},
                                                      {kElement, "element"},
                                                      {kInteger, ""},
                                                      {'c', "callback"},
                                                      {'x', ""}}};

struct Container {
  std::string_view name;  // The name is for a container whose type is unknown.
  std::string_view unit;
  std::string_view type;
  // A functor's container has its keys or elements from this type, and not from a parameter.
  std::string_view argument;
  std::span<const Cell> cells;
  bool can_be_integer = false;
};

inline constexpr std::array<Cell, 1> kListCells = {{{'A', 0, "eA", true}}};
inline constexpr std::array<Cell, 1> kChainCells = {{{'A', 0, "xA"}}};
inline constexpr std::array<Cell, 1> kMapCells = {{{'A', 0, "AkvAi", true}}};
inline constexpr std::array<Cell, 1> kSetCells = {{{'A', 0, "AeAi", true}}};
inline constexpr std::array<Cell, 2> kQueueCells = {{{'A', 0, "iCC"}, {'C', 0, "eC", true}}};
inline constexpr std::array<Cell, 2> kStackCells = {{{'A', 0, "Ci"}, {'C', 0, "eC", true}}};
inline constexpr std::array<Cell, 3> kTableCells = {
    {{'A', 0, "iDii"}, {'D', 0, "B*"}, {'B', 0, "kvB", true}}};
inline constexpr std::array<Cell, 3> kEphemeronTableCells = {
    {{'A', 0, "iDii"}, {'D', 0, "B*"}, {'B', 0, "ixB", true}}};
// An atomic of OCaml 5 may be padded to a cache line.
inline constexpr std::array<Cell, 1> kAtomicCells = {{{'A', 0, "v*"}}};
// Lwt casts between the head of a ring and its nodes.
inline constexpr std::array<Cell, 2> kSequenceCells = {{{'A', 0, "AA"}, {'A', 0, "AAei", true}}};
// A promise has a state (S), which if pending has waiters (W): regular callbacks (R), callbacks for
// a cancellation (K), and how to pass that on (H).
inline constexpr std::array<Cell, 16> kPromiseCells = {{{'A', 0, "S"},
                                                        {'S', 0, "v"},
                                                        {'S', 1, "x"},
                                                        {'S', 2, "W"},
                                                        {'S', 3, "A"},
                                                        {'W', 0, "RKHi"},
                                                        {'R', 0, "RR"},
                                                        {'R', 1, "c"},
                                                        {'R', 2, "M"},
                                                        {'M', 0, "O"},
                                                        {'O', 0, "c"},
                                                        {'K', 0, "KK"},
                                                        {'K', 1, "xc"},
                                                        {'K', 2, "x"},
                                                        {'H', 0, "x"},
                                                        {'H', 1, "x"}}};

inline constexpr Container kList{"list", "", "list", "", kListCells, true};
// Pairs that are linked by their second fields, but do not end as a list does.
inline constexpr Container kChain{"chain of pairs", "", "", "", kChainCells};
inline constexpr Container kMap{"Map", "Stdlib.Map", "t", "key", kMapCells, true};
inline constexpr Container kSet{"Set", "Stdlib.Set", "t", "elt", kSetCells, true};
inline constexpr Container kQueue{"Queue", "Stdlib.Queue", "t", "", kQueueCells};
inline constexpr Container kStack{"Stack", "Stdlib.Stack", "t", "", kStackCells};
inline constexpr Container kTable{"Hashtbl", "Stdlib.Hashtbl", "t", "", kTableCells};
inline constexpr Container kEphemeronTable{"Ephemeron table", "Stdlib.Ephemeron", "t", "",
                                           kEphemeronTableCells};
inline constexpr Container kAtomic{"Atomic", "Stdlib.Atomic", "t", "", kAtomicCells};
inline constexpr Container kSequence{"Lwt_sequence", "Lwt_sequence", "t", "", kSequenceCells};
inline constexpr Container kSequenceNode{"Lwt_sequence", "Lwt_sequence", "node", "",
                                         kSequenceCells};
inline constexpr Container kPromise{"Lwt promise", "Lwt", "t", "", kPromiseCells};
inline constexpr Container kResolver{"Lwt promise", "Lwt", "u", "", kPromiseCells};
inline constexpr Container kInnerPromise{"Lwt promise", "Lwt", "promise", "", kPromiseCells};

inline constexpr std::array kContainers = {
    &kList,           &kChain,  &kMap,      &kSet,          &kQueue,   &kStack,    &kTable,
    &kEphemeronTable, &kAtomic, &kSequence, &kSequenceNode, &kPromise, &kResolver, &kInnerPromise};

}  // namespace ocs::ocaml

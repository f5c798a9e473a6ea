// What a recording asks of the censuses of one program's heap, and what it gets back.
#pragma once

#include "daemon/model/code_mapping.h"
#include "daemon/model/parse_messages.h"
#include "symbolizer/model/census.h"

namespace ocs {

struct CensusPlan {
  Pid pid = 0;
  // We did not start a process that `is_attached`, so it is held only briefly, and is not traced
  // between its censuses.
  bool is_attached = false;
  bool pause = false;  // The user has lifted the limit on a hold.
};

struct CensusLog {
  std::vector<Census> censuses;
  // The last census was taken as the process or the recording ended. If not, `failure` may say why.
  bool is_complete = false;
  std::string failure;
  std::string hint;
  Time held_ns = 0;
  Time longest_hold_ns = 0;
};

void transfer(auto& wire, SampledBlock& m) { wire(m.sample, m.start, m.word); }
void transfer(auto& wire, Census::Root& m) { wire(m.label, m.bytes, m.is_buffer); }
void transfer(auto& wire, Census::Binding& m) { wire(m.sample, m.root); }
void transfer(auto& wire, Census& m) { wire(m.time, m.roots, m.bindings); }

}  // namespace ocs

// Lists the fields of each struct that a capture stores, for the wire encoding.
#pragma once

#include "cli/commands/job.h"
#include "daemon/host/host.h"

namespace ocs {

void transfer(auto& wire, CodeMapping& m) {
  wire(m.thread, m.start, m.end, m.offset, m.device, m.inode, m.path);
}
void transfer(auto& wire, ProcessEvent& m) {
  wire(m.kind, m.time, m.pid, m.parent, m.name, m.mapping);
}
void transfer(auto& wire, ProcessEvents& m) {
  wire(m.events, m.complete_to, m.lost_from, m.throttles);
}
void transfer(auto& wire, ProcessInfo& m) { wire(m.mappings, m.name, m.arguments); }
void transfer(auto& wire, ProcessLink& m) { wire(m.parent, m.child); }
void transfer(auto& wire, FileStamp& m) {
  wire(m.device, m.inode, m.size, m.modified, m.writers.owner, m.writers.others);
}
void transfer(auto& wire, OpenResult& m) { wire(m.file, m.error, m.stamp); }
void transfer(auto& wire, CensusLog& m) {
  wire(m.censuses, m.is_complete, m.failure, m.hint, m.held_ns, m.longest_hold_ns);
}
void transfer(auto& wire, Audience& m) { wire(m.serves_others, m.only_owner); }
void transfer(auto& wire, Target& m) { wire(m.pids, m.child, m.program); }
void transfer(auto& wire, CoqSource& m) { wire(m.pid, m.file, m.line_starts); }
void transfer(auto& wire, Job& m) {
  wire(m.target, m.title, m.command, m.has_exited, m.coq_sources);
}

// A capture keeps only the BPF maps' size from Costs, as a replay measures no costs of its own.
void transfer(auto& wire, Costs& m) { wire(m.map_bytes); }

}  // namespace ocs

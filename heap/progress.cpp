#include "heap/progress.h"

#include "heap/roots/roots.h"

namespace ocs::heap {

std::vector<Word> read_progress(const Program& program, std::span<const Domain> domains,
                                const WordReader& read) {
  const ocaml::Release& release = *program.release;
  std::vector<std::size_t> fields = {release.state.young_pointer, release.state.minor_words,
                                     release.roots.stack, release.roots.anchor};
  std::vector<Word> words;
  if (program.has_domains()) {
    // A domain also promotes for the others, which shows only in its allocated words.
    fields.insert(fields.end(), {release.state.allocated_words, release.state.shared_heap});
    // A domain's thread removes its last C roots after the domain has ended, with no runtime lock.
    words = find_c_roots(program, read);
  }
  for (const Domain& domain : domains) {
    for (const std::size_t field : fields) words.push_back(read(domain.state + 8 * field));
  }
  return words;
}

}  // namespace ocs::heap

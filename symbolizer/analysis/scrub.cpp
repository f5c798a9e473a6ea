#include "symbolizer/analysis/scrub.h"

#include <cctype>
#include <set>

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

template <typename Visit>
void for_each_personal_text(Profile& profile, Visit visit) {
  visit(profile.title);
  visit(profile.command);
  for (Library& library : profile.libraries) visit(library.path);
  for (Function& function : profile.functions)
    visit(function.file == kLabelFile ? function.name : function.file);
  for (SourceFrame& caller : profile.tail_callers) visit(caller.file);
  for (Metadata& entry : profile.metadata) {
    if (auto* text = std::get_if<std::string>(&entry.value)) visit(*text);
  }
  for (Diagnostic& diagnostic : profile.diagnostics) visit(diagnostic.text);
  for (Track& track : profile.tracks) {
    visit(track.name);
    visit(track.process_name);
    for (Run& run : track.runs) {
      visit(run.command);
      for (std::string& name : run.launchers) visit(name);
      for (Marker& marker : run.markers) visit(marker.text);
    }
  }
}

// `joiners` are the characters, beside letters and digits, that would make it part of another word.
void replace_word(std::string& text, const std::string& word, std::string_view replacement,
                  std::string_view joiners = "") {
  const auto in_word = [&](std::size_t index) {
    return index < text.size() && (std::isalnum(static_cast<unsigned char>(text[index])) != 0 ||
                                   joiners.find(text[index]) != std::string_view::npos);
  };
  for (std::size_t at = 0; !word.empty() && (at = text.find(word, at)) != std::string::npos;) {
    const bool whole = !in_word(at - 1) && !in_word(at + word.size());
    if (whole) text.replace(at, word.size(), replacement);
    at += whole ? replacement.size() : 1;
  }
}

// As shell_quote wrote it.
std::string first_word(const std::string& command) {
  bool quoted = false;
  for (std::size_t i = 0; i < command.size(); i++) {
    if (command[i] == ' ' && !quoted) return command.substr(0, i);
    if (command[i] == '\'') quoted = !quoted;
    if (command[i] == '\\' && !quoted) i++;
  }
  return command;
}

}  // namespace

void scrub_identity(Profile& profile, const Identity& identity) {
  // The profile may be someone else's, or hold several users' processes.
  std::set<std::string, std::greater<>> homes = {"/root"};
  std::set<std::string, std::greater<>> users = {identity.user};
  const auto find_homes = [&](const std::string& text) {
    const auto add = [&](const std::string& home) {
      homes.insert(home);
      users.emplace(base_name(home));
    };
    for (const std::string& home : identity.homes) {
      if (home.size() > 1 && text.find(home) != std::string::npos) add(home);
    }
    // On Windows and macOS, one may have spaces.
    for (const auto& [parent, ends] :
         {std::pair<std::string_view, const char*>("/home/", "/' "), {"/Users/", "/'"}}) {
      for (std::size_t at = 0; (at = text.find(parent, at)) != std::string::npos; at++)
        add(text.substr(at, text.find_first_of(ends, at + parent.size()) - at));
    }
  };
  const auto remove_homes = [&](std::string& text) {
    for (const std::string& home : homes) {
      replace_word(text, home, "~", "._-");
      // The same under some other directory, as WSL has it.
      const std::string directory = home + "/";
      const std::string nameless = home.substr(0, home.rfind('/')) + "/USER/";
      if (home != "/root") text = replace_all(text, directory, nameless);
    }
  };
  for_each_personal_text(profile, find_homes);
  // Only homes go from the names of functions: a user may well be called "root" or "max".
  for (const Function& function : profile.functions) find_homes(function.name);
  for (Function& function : profile.functions) remove_homes(function.name);
  for (NativeSymbol& symbol : profile.symbols) remove_homes(symbol.name);
  const std::string short_host = identity.host.substr(0, identity.host.find('.'));
  for_each_personal_text(profile, [&](std::string& text) {
    remove_homes(text);
    for (const std::string& host : {identity.host, short_host}) replace_word(text, host, "HOST");
    for (const std::string& user : users) replace_word(text, user, "USER");
  });
}

void scrub_arguments(Profile& profile) {
  // A program can write anything over its own first argument.
  const auto scrub = [](std::string& command) {
    command = first_word(command);
    if (command.starts_with('\'')) command = command.substr(1, command.find_first_of(" '", 1) - 1);
  };
  const auto keep_first_word = [](std::string& text) {
    text.resize(std::min(text.find_first_of(" =\\"), text.size()));
  };
  scrub(profile.command);
  for (Function& function : profile.functions) {
    if (function.file == kLabelFile) keep_first_word(function.name);
  }
  for (Track& track : profile.tracks) {
    for (Run& run : track.runs) {
      scrub(run.command);
      for (Marker& marker : run.markers) keep_first_word(marker.text);
    }
  }
}

}  // namespace ocs

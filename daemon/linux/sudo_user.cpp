#include "daemon/linux/sudo_user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "symbolizer/base/error.h"

namespace ocs {
namespace {

std::optional<std::uint32_t> id_from_environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text(value);
  std::uint32_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  // A malformed SUDO_UID or SUDO_GID is an error, as ignoring it would run the command as root.
  if (error != std::errc() || end != text.end() || id == ~0U) {
    throw Error(std::string(name) + " is not a number: " + value,
                "unset it, or run ocsampled through sudo itself");
  }
  return id;
}

}  // namespace

std::optional<UserIds> sudo_user() {
  const auto user = geteuid() == 0 ? id_from_environment("SUDO_UID") : std::nullopt;
  if (!user || *user == 0) return std::nullopt;
  const passwd* entry = getpwuid(*user);
  return UserIds{
      *user, id_from_environment("SUDO_GID").value_or(entry != nullptr ? entry->pw_gid : *user)};
}

bool become(UserIds user) {
  const passwd* entry = getpwuid(user.user);
  if (entry != nullptr) {
    setenv("HOME", entry->pw_dir, 1);
    setenv("USER", entry->pw_name, 1);
    setenv("LOGNAME", entry->pw_name, 1);
  }
  const int groups =
      entry != nullptr ? initgroups(entry->pw_name, user.group) : setgroups(0, nullptr);
  return groups == 0 && setgid(user.group) == 0 && setuid(user.user) == 0;
}

void become_sudo_user() {
  const auto user = sudo_user();
  if (user && !become(*user)) throw system_error("cannot go back to the user who ran sudo");
}

std::string home_directory() {
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != '\0') return home;
  const passwd* entry = getpwuid(getuid());
  return entry != nullptr ? entry->pw_dir : "/";
}

}  // namespace ocs

#include "cli/sharing/viewer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <httplib.h>
#include <poll.h>
#include <sys/random.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/sharing/browser.h"
#include "cli/sharing/http.h"
#include "cli/sharing/sources.h"
#include "cli/terminal/text_table.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/log/log.h"
#include "symbolizer/base/gzip.h"
#include "symbolizer/formats/firefox.h"

namespace ocs {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

// Returns a random URL prefix, as any local user and any web page can reach the server's port.
std::string secret_path() {
  std::array<unsigned char, 24> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) throw system_error("cannot get random bytes");
  return fmt::format("/{:02x}", fmt::join(bytes, ""));
}

std::string source_reply(const Sources& sources, const std::string& body) {
  const auto request = nlohmann::json::parse(body, nullptr, false);
  const bool named = request.contains("file") && request["file"].is_string();
  const auto text = named ? sources.read(request["file"]) : std::nullopt;
  const nlohmann::json reply =
      text
          ? nlohmann::json{{"source", *text}}
          : nlohmann::json{
                {"error",
                 "ocsampled did not find this file of the profile: open it with --source-dir DIR"}};
  return reply.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void add_routes(httplib::Server& server, const std::string& prefix, const std::string& profile,
                const Sources& sources) {
  using httplib::Request;
  using httplib::Response;
  server.Get(prefix + "/profile.json.gz", [&](const Request&, Response& response) {
    response.set_content(profile, "application/gzip");
  });
  server.Post(prefix + "/source/v1", [&](const Request& request, Response& response) {
    response.set_content(source_reply(sources, request.body), "application/json");
  });
  server.Post(prefix + "/asm/v1", [](const Request&, Response& response) {
    response.set_content(R"({"error": "ocsampled serves no assembly"})", "application/json");
  });
  server.Options(prefix + "/.*", [](const Request&, Response& response) {
    response.status = 204;
    response.set_header("Access-Control-Allow-Methods", "GET, POST, OPTIONS");
    response.set_header("Access-Control-Allow-Headers", "Content-Type");
  });
  server.set_post_routing_handler([prefix](const Request& request, Response& response) {
    if (request.path.starts_with(prefix + "/"))
      response.set_header("Access-Control-Allow-Origin", kProfilerSite);
  });
}

int listen_on_loopback(httplib::Server& server, std::uint16_t port) {
  server.set_payload_max_length(64 << 10);
  server.set_keep_alive_timeout(1);
  // By default, cpp-httplib sets SO_REUSEPORT, which lets other processes bind the same port.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  if (port != 0 && server.bind_to_port(kLoopback, port)) return port;
  const int any = port == 0 ? server.bind_to_any_port(kLoopback) : -1;
  if (any < 0)
    throw system_error(fmt::format("cannot listen on {}:{}", kLoopback, port),
                       "choose another --port");
  return any;
}

}  // namespace

void show_profile(const Profile& profile, const OpenOptions& options, const StopSignals& signals,
                  int status) {
  become_sudo_user();
  const Sources sources(profile, options.source_directories, options.input);
  const std::string data = gzipped_profile(profile);
  const std::string prefix = secret_path();
  httplib::Server server;
  add_routes(server, prefix, data, sources);
  const int port = listen_on_loopback(server, options.port);

  const std::string base = fmt::format("http://{}:{}{}", kLoopback, port, prefix);
  const std::string url =
      fmt::format("{}/from-url/{}/?symbolServer={}", kProfilerSite,
                  percent_encode(base + "/profile.json.gz"), percent_encode(base));
  print_line(url);
  if (options.no_browser || !open_in_browser(url)) {
    log::info(
        fmt::format("ocsampled: open that in a browser; over SSH, first forward port {0}: "
                    "ssh -L {0}:{1}:{0} HOST",
                    port, kLoopback));
  }
  log::info("ocsampled: serving the profile; stop with Ctrl-C");

  std::thread([&] { server.listen_after_bind(); }).detach();
  for (pollfd stop{signals.fd(), POLLIN, 0}; !signals.take();) poll(&stop, 1, -1);
  std::_Exit(status);
}

std::string gzipped_profile(const Profile& profile) {
  std::string json;
  write_firefox(profile, [&](std::string_view piece) { json += piece; });
  return gzip(json);
}

}  // namespace ocs

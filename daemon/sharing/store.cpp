#include "daemon/sharing/store.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "symbolizer/base/error.h"

namespace ocs {
namespace {

constexpr std::string_view kBase64Url =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::size_t kMaxReplyBytes = 64 << 10;

struct Reply {
  long status = 0;
  std::string body;
};

std::size_t append_reply(char* data, std::size_t /*one*/, std::size_t size, void* reply) {
  std::string& body = static_cast<Reply*>(reply)->body;
  return body.append(data, size).size() > kMaxReplyBytes ? 0 : size;
}

// libcurl takes proxies from https_proxy, all_proxy and no_proxy.
Reply call(const Store& store, const char* method, const std::string& path,
           const std::string& header, const std::string* body) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Accept: application/vnd.firefox-profiler+json;version=1.0"),
      curl_slist_free_all);
  curl_slist_append(headers.get(), header.c_str());
  const std::string url = store.endpoint.substr(0, store.endpoint.find_last_not_of('/') + 1) + path;
  const auto seconds = static_cast<long>(std::ceil(store.timeout_seconds));
  Reply reply;
  std::array<char, CURL_ERROR_SIZE> failure{};
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_CUSTOMREQUEST, method);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "ocsampled");
  set(CURLOPT_CONNECTTIMEOUT, seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, seconds);
  set(CURLOPT_WRITEFUNCTION, append_reply);
  set(CURLOPT_WRITEDATA, &reply);
  set(CURLOPT_ERRORBUFFER, failure.data());
  if (body != nullptr) {
    set(CURLOPT_POSTFIELDS, body->data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body->size()));
  }
  const CURLcode code = curl_easy_perform(handle.get());
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  // A server that refuses a request may hang up before it has read it all.
  if (code == CURLE_OK || reply.status >= 400) return reply;
  if (code == CURLE_OPERATION_TIMEDOUT) {
    throw Error(fmt::format("{} timed out after {} s without progress", store.endpoint, seconds),
                "try again, or raise --timeout; behind a proxy, set https_proxy");
  }
  throw Error(fmt::format("cannot reach {}: {}", store.endpoint,
                          failure[0] != 0 ? failure.data() : curl_easy_strerror(code)),
              "check the network; behind a proxy, set https_proxy");
}

Error refusal(const Reply& reply) {
  const auto error = [&](std::string_view cause, std::string hint) {
    return Error(fmt::format("{} (HTTP {}: {:.200})", cause, reply.status,
                             reply.body.substr(0, reply.body.find_first_of("\r\n"))),
                 std::move(hint));
  };
  switch (reply.status) {
    case 400:
      return error("the server rejected the request", "please report this");
    case 401:
      return error("the server does not accept the stored key", "it may be another endpoint's");
    case 406:
      return error("the server no longer speaks this version of its protocol", "upgrade ocsampled");
    case 407:
      return error("the proxy wants a password",
                   "put it in https_proxy, as http://USER:PASSWORD@HOST");
    case 413:
      return error("the profile is too large for the server",
                   "shrink it with ocsampled convert and --from, --to or --recursion collapse");
    default:
      return reply.status >= 500 || reply.status == 429
                 ? error("the server failed", "try again later")
                 : error("the server gave an unexpected answer", "check --endpoint");
  }
}

std::string decode_base64_url(std::string_view text) {
  std::string bytes;
  std::size_t bits = 0;
  std::size_t count = 0;
  for (const char c : text) {
    bits = bits << 6 | kBase64Url.find(c);
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace

Store::Receipt Store::upload(const std::string& gzipped) const {
  const Reply reply =
      call(*this, "POST", "/compressed-store", "Content-Type: application/octet-stream", &gzipped);
  if (reply.status != 200) throw refusal(reply);
  // A JSON web token. Both parts go into headers, links and file names, so check their letters.
  const std::string key = reply.body.substr(0, reply.body.find_last_not_of(" \r\n") + 1);
  const std::size_t start = key.find('.') + 1;
  const auto claims = nlohmann::json::parse(
      decode_base64_url(key.substr(start, key.rfind('.') - start)), nullptr, false);
  const bool has_token = claims.contains("profileToken") && claims["profileToken"].is_string();
  const std::string token = has_token ? claims["profileToken"].get<std::string>() : "";
  if (token.empty() || token.size() > 128 ||
      token.find_first_not_of(kBase64Url) != std::string::npos ||
      key.find_first_not_of(std::string(kBase64Url) + ".") != std::string::npos) {
    throw Error(fmt::format("the server's answer is not a token: {:.200}", key),
                "check --endpoint, and any proxy");
  }
  return {token, key};
}

bool Store::remove(const Receipt& receipt) const {
  const Reply reply = call(*this, "DELETE", "/profile/" + receipt.token,
                           "Authorization: Bearer " + receipt.key, nullptr);
  if (reply.status != 200 && reply.status != 404) throw refusal(reply);
  return reply.status == 200;
}

}  // namespace ocs

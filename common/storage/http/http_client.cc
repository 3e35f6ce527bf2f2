#include "common/storage/http/http_client.h"

#include <netdb.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/awake_clock.h"
#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/storage/http/connection.h"
#include "common/storage/http/metadata_guard.h"
#include "common/storage/http/pace.h"
#include "common/storage/open_files.h"
#include "common/storage/per_process.h"

namespace shardpack {
namespace {

using End = HttpReply::End;

constexpr long kReceiveBufferBytes = 512 * kKiB;
constexpr long kSocketsForAConnection = 4;  // For redirects, and datasets on several hosts.
// Two that wake the connection's thread, and usually one or two sockets.
constexpr size_t kDescriptorsForAConnection = 4;
constexpr size_t kMaxErrorBodyBytes = 16 * kKiB, kMaxHeaders = 256;
constexpr const char* kMetadataProblem =
    "it leads to a link-local or instance-metadata address, which is never contacted; check the location";

std::string ChooseCaFile(std::string file) {
  if (file.empty()) file = FirstVariable({"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"});
  if (!file.empty()) return file;
  // A libcurl that was built on another distribution looks in the wrong place.
  const NoFork no_fork;
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  for (const char* path : {built_in, "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (path != nullptr && access(path, R_OK) == 0) return path;
  }
  return "";
}

// libcurl reports a lack of descriptors as a failed lookup, a failed connection or a bad certificate file.
bool IsShortOfDescriptors() {
  std::array<Descriptor, kDescriptorsForAConnection> spare;
  for (Descriptor& one : spare) one = Descriptor(eventfd(0, EFD_CLOEXEC));
  return !spare.back() && (errno == EMFILE || errno == ENFILE);
}

// One request and its reply. It must outlive the transfer, as libcurl points into it.
class Exchange {
 public:
  Exchange(Connection& connection, const Transfer& transfer, BodySink& sink)
      : multi_(connection.multi), easy_(connection.easy), transfer_(transfer), sink_(sink) {}
  ~Exchange() {
    curl_multi_remove_handle(multi_, easy_);
    curl_easy_reset(easy_);
    curl_slist_free_all(headers_);
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  template <typename Value>
  void Set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(easy_, option, value); code != CURLE_OK) set_up_ = code;
  }

  void Describe(const HttpRequest& request) {
    Set(CURLOPT_URL, (request.url.WithoutSecrets() + request.url.query).c_str());
    if (request.form.empty()) {
      Set(CURLOPT_RANGE, absl::StrFormat("%d-%d", transfer_.first, transfer_.last).c_str());
    } else {
      Set(CURLOPT_COPYPOSTFIELDS, request.form.c_str());
    }
    Set(CURLOPT_FRESH_CONNECT, long{transfer_.new_connection});
    for (const std::string& header : request.headers) headers_ = curl_slist_append(headers_, header.c_str());
    Set(CURLOPT_HTTPHEADER, headers_);
    if (!request.url.user.empty() || !request.url.password.empty()) {
      Set(CURLOPT_USERNAME, request.url.user.c_str());
      Set(CURLOPT_PASSWORD, request.url.password.c_str());
    }
    if (!request.sign_as.empty()) Set(CURLOPT_AWS_SIGV4, request.sign_as.c_str());

    // HTTP/2's flow control would cap each stream.
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
    Set(CURLOPT_USERAGENT, "shardpack/" SHARDPACK_VERSION);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
    // Leaves a hung name lookup behind instead of waiting for it.
    curl_easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);
#endif
    Set(CURLOPT_ERRORBUFFER, error_text_.data());
    Set(CURLOPT_OPENSOCKETFUNCTION, &OnSocket);
    Set(CURLOPT_OPENSOCKETDATA, this);
    Set(CURLOPT_HEADERFUNCTION, &OnHeader);
    Set(CURLOPT_HEADERDATA, this);
    Set(CURLOPT_WRITEFUNCTION, &OnBody);
    Set(CURLOPT_WRITEDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kSocketsForAConnection);
  }

  HttpReply Run(const std::stop_token& stop) {
    if (set_up_ != CURLE_OK) return Ended(End::kRefused, "libcurl refuses the request: " + Words(set_up_));
    const std::stop_callback wake(stop, [this] { curl_multi_wakeup(multi_); });
    CURLMcode code = curl_multi_add_handle(multi_, easy_);
    while (code == CURLM_OK) {
      if (stop.stop_requested()) return Ended(End::kCancelled, "cancelled");
      int count = 0;
      if (code = curl_multi_perform(multi_, &count); code != CURLM_OK) break;
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) return Finished(done->data.result);
      const double now = AwakeNow();
      const double left =
          std::min(transfer_.deadline - now, transfer_.patient_seconds() - pace_.silent_seconds(now));
      if (left <= 0 || pace_.Crawls(now)) return TimedOut();
      // The poll takes none of OpenSSL's locks.
      no_fork_.reset();
      code = curl_multi_poll(multi_, nullptr, 0, static_cast<int>(std::min(left, kNapSeconds) * 1000) + 1,
                             nullptr);
      no_fork_.emplace();
    }
    return Ended(End::kBroken, curl_multi_strerror(code));
  }

 private:
  // Opens libcurl's sockets, and refuses if the name resolved to an instance-metadata address.
  static curl_socket_t OnSocket(void* self, curlsocktype /*purpose*/, curl_sockaddr* peer) {
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(&peer->addr, peer->addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0 &&
        IsInstanceMetadata(host.data())) {
      static_cast<Exchange*>(self)->met_metadata_ = true;
      return CURL_SOCKET_BAD;
    }
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
  }

  static size_t OnHeader(char* data, size_t /*one*/, size_t size, void* self) {
    return static_cast<Exchange*>(self)->TakeHeader(Trim({data, size})) ? size : 0;
  }

  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* self) {
    return static_cast<Exchange*>(self)->TakeBody({data, size}) ? size : 0;
  }

  bool TakeHeader(std::string_view line) {
    if (reply_.status != 0) return true;  // A trailer.
    if (!line.empty()) {
      if (const size_t colon = line.find(':'); colon != line.npos && reply_.headers.size() < kMaxHeaders) {
        reply_.headers[AsciiLower(line.substr(0, colon))] = Trim(line.substr(colon + 1));
      }
      return true;
    }
    const long status = Info<long>(CURLINFO_RESPONSE_CODE);
    if (status < 200) {
      reply_.headers.clear();
      return true;
    }
    reply_.status = static_cast<int>(status);
    if (!reply_.has_content()) return true;
    pace_.Begin(reply_, AwakeNow());
    had_enough_ = !sink_.Begin(reply_);
    return !had_enough_;
  }

  bool TakeBody(std::string_view bytes) {
    if (reply_.has_content()) {
      pace_.Take(bytes.size(), AwakeNow());
      had_enough_ = !sink_.Take(bytes);
    } else {
      reply_.error_body += bytes.substr(0, kMaxErrorBodyBytes);
      had_enough_ = reply_.error_body.size() >= kMaxErrorBodyBytes;
    }
    return !had_enough_;
  }

  template <typename Value>
  Value Info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(easy_, what, &value);
    return value;
  }

  std::string Words(CURLcode code) const {
    return Printable(Trim(error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(code)));
  }

  HttpReply Ended(End end, std::string problem) {
    reply_.end = end;
    reply_.problem = std::move(problem);
    reply_.content_bytes = pace_.received();
    reply_.retry_after_seconds = static_cast<double>(Info<curl_off_t>(CURLINFO_RETRY_AFTER));
    if (const char* target = Info<char*>(CURLINFO_REDIRECT_URL)) reply_.redirect = target;
    return std::move(reply_);
  }

  HttpReply TimedOut() {
    const double silence = pace_.silent_seconds(AwakeNow());
    if (reply_.status == 0 && Info<long>(CURLINFO_REQUEST_SIZE) == 0) {
      return Ended(End::kUnreachable, "no connection after " + FormatDuration(silence));
    }
    return Ended(End::kSilent,
                 "the server is too slow, or has stopped sending; check it, or raise the timeout");
  }

  HttpReply Finished(CURLcode code) {
    if (code == CURLE_OK || had_enough_) return Ended(End::kComplete, "");
    // libcurl's code for a refused tunnel depends on its version.
    if (const HttpReply tunnel{.status = static_cast<int>(Info<long>(CURLINFO_HTTP_CONNECTCODE))};
        tunnel.status >= 300) {
      return Ended(
          tunnel.is_transient_status() ? End::kUnreachable : End::kRefused,
          absl::StrFormat("the proxy answers HTTP %d when asked for a tunnel; check https_proxy, its "
                          "login, and no_proxy",
                          tunnel.status));
    }
    switch (code) {
      case CURLE_COULDNT_CONNECT:
        if (met_metadata_) return Ended(End::kRefused, kMetadataProblem);
        [[fallthrough]];
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_SSL_CONNECT_ERROR:
        return Ended(End::kUnreachable, Words(code));
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        return Ended(End::kRefused,
                     Words(code) +
                         "; if the server's certificate is from a private authority, name a PEM "
                         "file of it with --ca-file or SHARDPACK_CA_FILE");
      case CURLE_UNSUPPORTED_PROTOCOL:
      case CURLE_WEIRD_SERVER_REPLY:
        return Ended(End::kRefused, Words(code) + "; check the scheme and the port");
      case CURLE_URL_MALFORMAT:
      case CURLE_BAD_FUNCTION_ARGUMENT:
      case CURLE_NOT_BUILT_IN:
      case CURLE_BAD_CONTENT_ENCODING:
        // The longer text may quote the URL.
        return Ended(End::kRefused, curl_easy_strerror(code));
      default:
        return Ended(End::kBroken, Words(code));
    }
  }

  std::optional<NoFork> no_fork_{std::in_place};
  CURLM* const multi_;
  CURL* const easy_;
  const Transfer& transfer_;
  BodySink& sink_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  CURLcode set_up_ = CURLE_OK;
  HttpReply reply_;
  Pace pace_{transfer_, AwakeNow()};
  bool had_enough_ = false, met_metadata_ = false;
};

}  // namespace

HttpClient::HttpClient(std::string ca_file)
    : idle_(ShareInProcess(std::string("connections"),
                           std::make_shared<OpenFiles>(SIZE_MAX, kDescriptorsForAConnection))),
      ca_file_(ChooseCaFile(std::move(ca_file))),
      ca_folder_(FirstVariable({"SSL_CERT_DIR"})),
      http_proxy_(FirstVariable({"http_proxy", "all_proxy", "ALL_PROXY"})),
      https_proxy_(FirstVariable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})),
      no_proxy_(FirstVariable({"no_proxy", "NO_PROXY"})) {}

HttpReply HttpClient::Get(const HttpRequest& request, const Transfer& transfer, BodySink& sink,
                          const std::stop_token& stop) {
  // Checked by name too, since through a proxy we never see the address.
  if (IsInstanceMetadata(request.url.host)) return {.end = End::kRefused, .problem = kMetadataProblem};
  // The most recent one has the widest TCP window.
  auto connection = std::static_pointer_cast<Connection>(idle_->Take(""));
  if (!connection) connection = std::make_shared<Connection>();
  HttpReply reply{.end = End::kRefused, .problem = "libcurl cannot start"};
  if (connection->multi != nullptr && connection->easy != nullptr) {
    Exchange exchange(*connection, transfer, sink);
    exchange.Describe(request);
    if (!ca_file_.empty()) exchange.Set(CURLOPT_CAINFO, ca_file_.c_str());
    if (!ca_folder_.empty()) exchange.Set(CURLOPT_CAPATH, ca_folder_.c_str());
    exchange.Set(CURLOPT_PROXY, (request.url.scheme == "https" ? https_proxy_ : http_proxy_).c_str());
    exchange.Set(CURLOPT_NOPROXY, no_proxy_.c_str());
    reply = exchange.Run(stop);
  }
  if (reply.end == End::kComplete && !reply.is_transient_status()) idle_->Keep("", std::move(connection));
  if (reply.status == 0 && reply.end != End::kCancelled && IsShortOfDescriptors()) {
    OpenFiles::CloseIdle();
    return {.end = End::kBroken, .problem = "too many open files; raise the limit on open files (ulimit -n)"};
  }
  return reply;
}

}  // namespace shardpack

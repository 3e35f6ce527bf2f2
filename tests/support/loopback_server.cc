#include "tests/support/loopback_server.h"

#include <arpa/inet.h>

#include <array>
#include <cinttypes>
#include <random>
#include <stdexcept>

#include "common/storage/http/url.h"

namespace shardpack::testing {

Response Plain(int status, const std::string& body, const std::string& headers) {
  return {
      absl::StrFormat("HTTP/1.1 %d X\r\nContent-Length: %d\r\n%s\r\n%s", status, body.size(), headers, body)};
}

Response Ranged(const Request& request, const std::string& file, const std::string& headers) {
  // Like S3, it does not tell the size here.
  if (request.first >= file.size()) return Plain(416);
  const uint64_t last = std::min<uint64_t>(request.last, file.size() - 1);
  return Plain(
      206, file.substr(request.first, last - request.first + 1),
      absl::StrFormat("Content-Range: bytes %d-%d/%d\r\n%s", request.first, last, file.size(), headers));
}

LoopbackServer::LoopbackServer(std::function<Response(const Request&)> answer)
    : answer_(std::move(answer)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 128) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::runtime_error("cannot listen on the loopback address");
  }
  port_ = ntohs(address.sin_port);
  acceptor_ = std::jthread([this] {
    while (Descriptor accepted{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      servers_.emplace_back([this, fd = accepted.get(), number = sockets_.size()] { Serve(fd, number); });
      sockets_.push_back(std::move(accepted));
    }
  });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (const Descriptor& accepted : sockets_) shutdown(accepted.get(), SHUT_RDWR);
}

std::vector<Request> LoopbackServer::requests() {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void LoopbackServer::Serve(int socket, int connection) {
  while (true) {
    std::string head;
    for (std::array<char, 4096> chunk{}; !head.ends_with("\r\n\r\n");) {
      const ssize_t count = read(socket, chunk.data(), chunk.size());
      if (count <= 0) return;
      head.append(chunk.data(), count);
    }
    Request request{.path = PercentDecode(head.substr(4, head.find(' ', 4) - 4)), .connection = connection};
    std::sscanf(head.c_str() + head.find("Range: "), "Range: bytes=%" SCNu64 "-%" SCNu64, &request.first,
                &request.last);
    {
      const std::lock_guard lock(mutex_);
      request.number = requests_.size();
      requests_.push_back(request);
    }
    const Response response = answer_(request);
    send(socket, response.bytes.data(), response.bytes.size(), MSG_NOSIGNAL);
    if (response.then == Response::kClose) shutdown(socket, SHUT_RDWR);
    if (response.then != Response::kKeepOpen) return;
  }
}

void UsePlainEnvironment() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("AWS_")) names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) unsetenv(name.c_str());
  unsetenv("SHARDPACK_S3_ADDRESSING");
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
  setenv("no_proxy", "*", 1);
}

std::string Noise(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace shardpack::testing

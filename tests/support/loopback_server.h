#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/base/descriptor.h"

namespace shardpack::testing {

struct Request {
  std::string path;
  uint64_t first = 0, last = 0;
  int number = 0, connection = 0;  // Both from 0.
};

struct Response {
  std::string bytes;
  enum { kKeepOpen, kClose, kStall } then = kKeepOpen;
};

// What a sound server answers for `file`. `headers` end in \r\n.
Response Ranged(const Request& request, const std::string& file, const std::string& headers = "");
Response Plain(int status, const std::string& body = "", const std::string& headers = "");

// An HTTP server on 127.0.0.1 that sends whatever `answer` returns, which is called on many threads.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<Response(const Request&)> answer);
  ~LoopbackServer();

  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
  std::vector<Request> requests();

 private:
  void Serve(int socket, int connection);

  const std::function<Response(const Request&)> answer_;
  Descriptor listener_;
  int port_ = 0;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::vector<Descriptor> sockets_;
  std::vector<std::jthread> servers_;
  std::jthread acceptor_;
};

// Keeps the proxies, credentials and AWS files of whoever runs the tests out of them.
void UsePlainEnvironment();

// Bytes that differ from place to place and from seed to seed.
std::string Noise(size_t size, unsigned seed = 0);

}  // namespace shardpack::testing

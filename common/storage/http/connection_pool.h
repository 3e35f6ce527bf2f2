#pragma once

#include <curl/curl.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <vector>

namespace shardpack {

// Runs one transfer at a time, and keeps its sockets open for the next.
struct Connection {
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
};

// The idle connections of a process. Datasets share them, so that a mix of many needs no more
// descriptors than one does.
class ConnectionPool {
 public:
  // Returns this process's pool, and counts the caller as a user. A forked child gets a new pool, because
  // closing the parent's connections there would end their TLS sessions.
  static ConnectionPool& Join();
  // Undoes Join. When the last user leaves, the connections are closed.
  void Leave();

  Connection Take();
  void Return(Connection connection);

 private:
  const pid_t owner_ = getpid();
  std::mutex mutex_;
  int users_ = 0;
  std::vector<Connection> idle_;
};

}  // namespace shardpack

// What differs between a web server and S3: where a file is, who is asking, and what a refusal means.
#pragma once

#include <memory>

#include "common/storage/http/http_client.h"
#include "common/storage/storage.h"

namespace shardpack {

// Safe to call from many threads.
class Remote {
 public:
  virtual ~Remote() = default;

  // As Storage::Describe.
  virtual std::string Describe(const std::string& name) const = 0;

  // An IoError is worth another try; other errors are permanent. `deadline` is by Now().
  virtual absl::StatusOr<HttpRequest> Request(const std::string& name, double deadline,
                                              const std::stop_token& stop) = 0;

  // Learns from a reply without content. True if a new request would now fare better.
  virtual bool Recover(const HttpRequest& /*request*/, const HttpReply& /*reply*/) { return false; }

  // The likely cause of an error status and its remedy; empty if the status says it all.
  virtual std::string Explain(const HttpRequest& request, const HttpReply& reply) const = 0;

  virtual std::string ca_file() const = 0;
};

absl::StatusOr<std::unique_ptr<Remote>> NewWebRemote(const std::string& location,
                                                     const StorageOptions& options);
absl::StatusOr<std::unique_ptr<Remote>> NewS3Remote(const std::string& location,
                                                    const StorageOptions& options);

}  // namespace shardpack

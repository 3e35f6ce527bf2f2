// What differs between a web server, the Hub and S3: where a file is, who is asking, and what a refusal
// means.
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

  // Builds a request for a file. Only an IoError is worth another try. `deadline` is on the clock of Now(),
  // so a wait should turn the time that is left into a deadline on the clock of AwakeNow().
  virtual absl::StatusOr<HttpRequest> Request(const std::string& name, double deadline,
                                              const std::stop_token& stop) = 0;

  // Adapts to an error reply, such as by changing the S3 region. True if a new request may now succeed.
  virtual bool Recover(const HttpRequest& /*request*/, const HttpReply& /*reply*/) { return false; }

  // Whether an error may pass although its status says otherwise, such as S3's 400 for expired keys. The read
  // then backs off and tries again until its timeout, with a call of Recover after each reply.
  virtual bool IsTransient(const HttpReply& /*reply*/) const { return false; }

  // The likely cause of an error status and its remedy; empty if the status says it all.
  virtual std::string Explain(const HttpRequest& request, const HttpReply& reply) const = 0;

  virtual std::string ca_file() const = 0;
};

absl::StatusOr<std::unique_ptr<Remote>> NewWebRemote(const std::string& location,
                                                     const StorageOptions& options);
absl::StatusOr<std::unique_ptr<Remote>> NewS3Remote(const std::string& location,
                                                    const StorageOptions& options);

}  // namespace shardpack

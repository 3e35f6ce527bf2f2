#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardread/error.h"

namespace shardread {

struct Access;

// Receives one log line, without its newline, on any thread. It must not throw. The default is stderr.
using Logger = std::function<void(const std::string&)>;

// One sample's fields, verified by checksum. Copies share the bytes, which stay valid while any copy lives.
class SHARDREAD_API Sample {
 public:
  int64_t id() const;
  int64_t label() const;  // -1 if it has none. In a batch, it is a position in Reader::classes().

  // Such as "jpg", "cls" and "json".
  std::vector<std::string> fields() const;
  bool has(std::string_view field) const;
  // Throws kNotFound for a field that the sample lacks.
  std::string_view field(std::string_view field) const;

 private:
  friend Access;
  explicit Sample(std::shared_ptr<const void> state) : state_(std::move(state)) {}
  std::shared_ptr<const void> state_;
};

// One value, or null, for each sample. Bools count as integers.
struct ColumnValues {
  enum class Kind { kBool, kInteger, kFloat, kText };

  Kind kind = Kind::kBool;
  std::vector<uint8_t> present;  // By id: 0 for a null.
  // Empty unless the column holds lists. The values of sample `id` then run from list_starts[id] up to
  // list_starts[id + 1]. Otherwise a value's position is its sample's id.
  std::vector<int64_t> list_starts;
  // The one that fits `kind` holds the values.
  std::vector<int64_t> integers;
  std::vector<double> floats;
  std::vector<std::string> texts;
};

struct OpenOptions {
  // A local folder that caches what is read, and its limit in bytes (0: what the disk can spare). If no
  // folder is given, the variable SHARDPACK_CACHE decides: "FOLDER" or "FOLDER:SIZE".
  std::string cache_folder;
  uint64_t cache_size = 0;

  // How long one read may take, retries included. 0: SHARDPACK_TIMEOUT, or else 300.
  double timeout_seconds = 0;

  // Each of these, left empty, is taken from the variable beside it. See docs/reference/options.md.
  // The token and the headers ("Name: value") go only to the location's own scheme, host and port.
  std::string bearer_token;          // SHARDPACK_BEARER_TOKEN
  std::vector<std::string> headers;  // SHARDPACK_HEADERS, one on each line
  std::string ca_file;               // SHARDPACK_CA_FILE, then SSL_CERT_FILE and its like
  std::string s3_endpoint;           // SHARDPACK_S3_ENDPOINT, then the usual AWS settings
  std::string s3_region;             // SHARDPACK_S3_REGION, likewise
  std::string s3_profile;            // SHARDPACK_S3_PROFILE, likewise

  Logger log;

  bool s3_anonymous = false;  // Sends no credentials, as for a public bucket. Or SHARDPACK_S3_ANONYMOUS=1.
};

// A packed dataset. Copies are cheap, and all calls are safe from any thread, and after a fork.
class SHARDREAD_API Dataset {
 public:
  // `location` is a folder, or an http://, https://, s3:// or hf:// URL. Reads only the manifest.
  static Dataset Open(const std::string& location, const OpenOptions& options = {});

  int64_t size() const;                             // Ids run from 0 to size() - 1.
  const std::vector<std::string>& classes() const;  // By label.
  const std::vector<std::string>& fields() const;   // Every field name that some sample has.
  std::string fingerprint() const;                  // A hash of the content.

  // Whether the sample has been removed. Its id then stays unused, and the calls below throw kNotFound for
  // it.
  bool IsRemoved(int64_t id) const;

  // A sample's field names and label, from its shard's index. The first call for a shard blocks.
  std::vector<std::string> FieldsOf(int64_t id) const;
  int64_t LabelOf(int64_t id) const;  // -1 if it has none.

  // Reads one sample now: all of its fields, or only those named. Blocks.
  Sample Get(int64_t id, const std::vector<std::string>& fields = {}) const;

  // The sample's path below the folder that was packed. The first call for a shard blocks.
  std::string SourcePath(int64_t id) const;

  std::vector<std::string> columns() const;
  // Reads one column of all the samples. Blocks.
  ColumnValues ReadColumn(const std::string& name) const;

 private:
  friend Access;
  struct State;
  explicit Dataset(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

}  // namespace shardread

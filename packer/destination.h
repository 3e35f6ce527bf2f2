#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/descriptor.h"
#include "packer/pack.h"

namespace shardpack {

// The output folder. A pack is written out of sight and then published, its manifests last, so an
// unfinished one never opens and an old dataset stays until the new one is complete.
class Destination {
 public:
  // Makes the folder and locks it against other packers. Fails if it holds a dataset that may not be
  // overwritten.
  static absl::StatusOr<std::unique_ptr<Destination>> Open(const PackOptions& options);
  // Removes what was not published.
  ~Destination();

  // Makes the folder to write a split into, and checks that publishing it will replace nobody else's files.
  absl::StatusOr<std::string> Stage(const std::string& split);

  // Each staged folder must hold a manifest, and be synced.
  absl::Status Publish();

 private:
  Destination(const PackOptions& options, Descriptor lock);

  absl::Status RemoveOldDatasets() const;

  const std::string folder_, work_;
  const bool overwrite_;
  Descriptor lock_;
  std::vector<std::string> splits_;
};

}  // namespace shardpack

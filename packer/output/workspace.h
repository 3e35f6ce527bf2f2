#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/descriptor.h"
#include "common/base/log.h"

namespace shardpack {

// An output folder, locked, and the hidden folder in it where work waits until it is published. Each packer
// writes to a stage of its own there.
class Workspace {
 public:
  // With `shared_stage`, packers of other stages may work here too. Without, nobody else may, and a
  // publication that was interrupted is completed first.
  static absl::StatusOr<std::unique_ptr<Workspace>> Open(const std::string& output, const Log& log,
                                                         const std::string& shared_stage = "");
  // Removes the folders that it made, unless something is left in them.
  ~Workspace();

  // Where the output named is one split of an existing dataset, these are its parent and its name.
  const std::string& root() const { return root_; }
  const std::string& only_split() const { return only_split_; }

  // That of the interrupted publication, if Open found one.
  std::optional<uint64_t> completed_job() const { return completed_job_; }

  std::string StagePath(std::string_view stage) const;
  // The same, counted from root().
  static std::string RelativeStagePath(std::string_view stage);
  absl::StatusOr<std::vector<std::string>> Stages() const;
  // With the scratch folder that a killed packer left.
  absl::Status RemoveStage(const std::string& stage) const;
  // Says so if there are any.
  absl::Status RemoveStagesExcept(const std::vector<std::string>& wanted) const;

  // Names a new folder for the stage's packer, under `parent` or else in the stage.
  absl::StatusOr<std::string> ClaimScratch(const std::string& stage, const std::string& parent) const;
  absl::Status RemoveScratch(const std::string& stage) const;

  // Carries out the committed journal.
  absl::Status CompletePublication();

  const Log& log() const { return log_; }

 private:
  explicit Workspace(Log log) : log_(std::move(log)) {}

  void Locate(const std::string& output);
  absl::StatusOr<Descriptor> Lock(std::string_view name, int kind);

  const Log log_;
  std::string root_, only_split_, stage_lock_name_;
  std::vector<std::string> made_folders_;  // The deepest first.
  Descriptor lock_, stage_lock_;
  std::optional<uint64_t> completed_job_;
};

// Wrong usage if `folder`, which we would write to, lies within the source.
absl::Status CheckOutsideSource(const std::string& source, const std::string& folder);

}  // namespace shardpack

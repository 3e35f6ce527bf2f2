#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "common/dataset/stored_dataset.h"

namespace shardpack {

// The place that a dataset is read from. It tells a wrong reply from damage, and both from a dataset that was
// replaced. Safe to call from many threads.
class Origin {
 public:
  // One try at getting sound bytes from a file.
  class Attempt {
   public:
    Attempt(Storage& storage, const std::string& name, const ReadContext& context);

    absl::StatusOr<ReadResult> Read(uint64_t offset, uint64_t size, const ReadBuffer& out);
    // Damaged unless the file has these bytes, and `file_bytes` in all. It notes them.
    absl::StatusOr<std::string> ReadExactly(uint64_t offset, uint64_t size, uint64_t file_bytes);
    absl::StatusOr<std::string> ReadAll(uint64_t max_bytes);
    // Call with the bytes that may fail the check, so that two attempts can be compared.
    void Note(std::string_view bytes);

   private:
    friend Origin;
    Storage& storage_;
    const std::string& name_;
    const ReadContext& context_;
    uint64_t digest_;
    std::optional<uint64_t> file_bytes_;
  };

  static absl::StatusOr<std::unique_ptr<Origin>> Open(const std::string& given, DatasetOptions options);
  // The same place, with connections and descriptors of its own.
  absl::StatusOr<std::unique_ptr<Origin>> Reopen() const { return Open(Location(), options_); }

  // Where it can be opened again, at the same revision.
  std::string Location() const;
  Storage& storage() const { return *first_storage_; }
  const DatasetOptions& options() const { return options_; }
  bool is_remote() const { return is_remote_; }

  // From now on, a failed check is blamed on a file only while the origin still holds this dataset.
  void Expect(const Manifest& manifest) { manifest_ = &manifest; }

  // Calls `read_and_check` until it passes. Its fault is returned only if the same wrong bytes keep coming.
  // `file_bytes` is the size that the file should have, if that is known.
  absl::Status Fetch(const std::string& name, std::optional<uint64_t> file_bytes, const ReadContext& context,
                     const std::function<absl::Status(Attempt&)>& read_and_check);

  // Returns `fault`, unless it says that the file is missing and the reason is that the dataset was changed.
  absl::Status OrReplaced(const std::string& name, absl::Status fault, const ReadContext& context);

 private:
  Origin(std::string location, DatasetOptions options, std::unique_ptr<Storage> storage);

  std::shared_ptr<Storage> Current();
  // Mismatch if the dataset was changed in a way that concerns the file, and another error if there is no
  // telling.
  absl::Status CheckManifest(const std::string& file, const ReadContext& context) const;
  void NoteMended(const std::string& name, std::shared_ptr<Storage> storage);
  bool IsKnownDamage(uint64_t digest);
  void NoteDamage(uint64_t digest);

  const std::string location_, absolute_location_;
  const DatasetOptions options_;
  const bool is_remote_;
  const std::shared_ptr<Storage> first_storage_;
  const Manifest* manifest_ = nullptr;

  std::mutex mutex_;
  std::shared_ptr<Storage> storage_;
  std::set<uint64_t> known_damage_;  // Digests of attempts, and of their files' names.
  uint64_t mended_ = 0;
};

}  // namespace shardpack

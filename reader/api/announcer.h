#pragma once

#include <string>

#include "reader/fill/batch_maker.h"
#include "reader/setup/setup.h"

namespace shardpack {

// Logs how a reader is set up, and warns of settings that cost speed or quality.
class Announcer {
 public:
  explicit Announcer(const ReaderSetup& setup) : setup_(setup) {}

  // Before the first epoch, which has `steps` steps.
  void Announce(const BatchMaker& maker, const Position& position, uint64_t steps, int cuda_device);
  bool has_announced() const { return has_announced_; }

  void NoteNewRecipe(const CheckedRecipe& earlier, const CheckedRecipe& recipe) const;
  // Call it for each batch. It does not repeat itself.
  void WarnIfKeptOnCpu(const CheckedRecipe& recipe, const Meters& meters);

 private:
  void WarnIfEnlarging(const CheckedRecipe& recipe) const;
  void WarnIfMemoryIsShort(const BatchMaker& maker) const;

  const ReaderSetup& setup_;
  bool has_announced_ = false;
  std::string kept_on_cpu_by_;  // As last logged.
};

}  // namespace shardpack

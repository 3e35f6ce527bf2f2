#include "reader/setup/image_sizes.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "common/base/text.h"

namespace shardpack {
namespace {

// Numbers the buckets as they turn up. Any thread may add a shard.
class BucketSorter {
 public:
  explicit BucketSorter(const CheckedRecipe& recipe) : recipe_(recipe) {}

  absl::StatusOr<std::vector<uint16_t>> AddShard(StoredDataset& dataset, const SourcePopulation& population,
                                                 size_t shard) {
    ASSIGN_OR_RETURN(const std::vector<ImageFacts> images, dataset.Images(shard));
    std::vector<uint16_t> numbers(images.size());
    const std::lock_guard lock(mutex_);
    for (uint64_t member = 0; member < population.members[shard]; ++member) {
      const uint32_t sample = population.SampleAt(shard, member);
      // A sample without an image is treated as a large square one.
      const ImageSize size = images[sample].width == 0 ? ImageSize{kMaxStepSide, kMaxStepSide}
                                                       : SizeSeenBy(recipe_, images[sample]);
      const absl::StatusOr<uint16_t> number = NumberOf(size);
      if (!number.ok()) {
        const std::string path = Printable(dataset.SourcePath(shard, sample).value_or("an image"));
        return Annotate(number.status(),
                        absl::StrFormat("for %s of %s, ", path, dataset.storage().Describe("")));
      }
      numbers[sample] = *number;
      ++table_.members[*number];
      table_.cropped[*number] += CroppedShare(size, table_.shapes[*number]);
    }
    return numbers;
  }

  // Timing has decided the numbers so far, so this gives the final ones.
  BucketTable Finish(std::vector<std::vector<std::vector<uint16_t>>> numbers) const {
    BucketTable sorted{.numbers = std::move(numbers)};
    std::vector<uint16_t> final_numbers(table_.shapes.size());
    for (const auto& [shape, number] : by_shape_) {
      final_numbers[number] = sorted.shapes.size();
      sorted.shapes.push_back(shape);
      sorted.members.push_back(table_.members[number]);
      sorted.cropped.push_back(table_.cropped[number]);
    }
    for (auto& source : sorted.numbers) {
      for (std::vector<uint16_t>& shard : source) {
        for (uint16_t& number : shard) number = final_numbers[number];
      }
    }
    return sorted;
  }

 private:
  absl::StatusOr<uint16_t> NumberOf(ImageSize image) {
    constexpr size_t kMostRemembered = 1 << 20;
    const uint64_t key = uint64_t{1} * image.width << 32 | image.height;
    if (const auto known = by_image_.find(key); known != by_image_.end()) return known->second;
    const std::optional<ImageSize> shape = recipe_.bucket_shapes->For(image);
    if (!shape) {
      return InvalidArgument(
          "no bucket is as small as its %d x %d pixels; allow upscaling, or leave such images out with "
          "filters on image_width and image_height",
          image.width, image.height);
    }
    const auto [entry, is_new] = by_shape_.try_emplace(*shape, table_.shapes.size());
    if (by_shape_.size() > UINT16_MAX)
      return InvalidArgument("there would be more than %d buckets; raise their step", UINT16_MAX);
    if (is_new) {
      table_.shapes.push_back(*shape);
      table_.members.push_back(0);
      table_.cropped.push_back(0);
    }
    if (by_image_.size() < kMostRemembered) by_image_.emplace(key, entry->second);
    return entry->second;
  }

  const CheckedRecipe& recipe_;
  std::mutex mutex_;
  BucketTable table_;
  std::map<ImageSize, uint16_t, decltype(&IsLower)> by_shape_{IsLower};
  std::unordered_map<uint64_t, uint16_t> by_image_;
};

}  // namespace

absl::StatusOr<ImageTable> ReadImageTable(std::span<const SourceSpec> sources) {
  ImageTable table;
  for (const SourceSpec& source : sources) {
    auto& shards = table.emplace_back(source.dataset->manifest().shards.size());
    RETURN_IF_ERROR(source.dataset->ForEachShard([&](size_t shard) -> absl::Status {
      ASSIGN_OR_RETURN(shards[shard], source.dataset->Images(shard));
      return absl::OkStatus();
    }));
  }
  return table;
}

SizeBounds BoundsOf(const ImageTable& images, const Population& population, const CheckedRecipe& recipe) {
  SizeBounds bounds;
  for (size_t source = 0; source < population.size(); ++source) {
    const SourcePopulation& selected = population[source];
    for (size_t shard = 0; shard < selected.members.size(); ++shard) {
      for (uint64_t member = 0; member < selected.members[shard]; ++member) {
        const ImageFacts& image = images[source][shard][selected.SampleAt(shard, member)];
        bounds = bounds.With(SizeBounds::Of(SizeSeenBy(recipe, image)));
      }
    }
  }
  return bounds;
}

absl::StatusOr<BucketTable> SortIntoBuckets(std::span<const SourceSpec> sources, const Population& population,
                                            const CheckedRecipe& recipe) {
  BucketSorter sorter(recipe);
  std::vector<std::vector<std::vector<uint16_t>>> numbers;
  for (size_t source = 0; source < sources.size(); ++source) {
    StoredDataset& dataset = *sources[source].dataset;
    auto& shards = numbers.emplace_back(dataset.manifest().shards.size());
    RETURN_IF_ERROR(dataset.ForEachShard([&](size_t shard) -> absl::Status {
      ASSIGN_OR_RETURN(shards[shard], sorter.AddShard(dataset, population[source], shard));
      return absl::OkStatus();
    }));
  }
  return sorter.Finish(std::move(numbers));
}

}  // namespace shardpack

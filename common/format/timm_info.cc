#include "common/format/timm_info.h"

#include <map>

#include "common/base/text.h"

namespace shardpack {
namespace {

constexpr std::string_view kStart = "{\n  \"generator\": \"shardpack\",\n";

std::string Describe(const std::string& name, const TimmSplit& split) {
  std::string files, lengths;
  for (const ShardInfo& shard : split.manifest->shards) {
    const char* comma = files.empty() ? "" : ", ";
    const bool as_it_is = split.folder.empty() || shard.name.starts_with('/');
    files += comma + JsonString(as_it_is ? shard.name : JoinPath(split.folder, shard.name));
    lengths += comma + std::to_string(shard.present());
  }
  return absl::StrFormat(R"(    %s: {
      "name": %s,
      "num_samples": %d,
      "filenames": [%s],
      "shard_lengths": [%s]
    })",
                         JsonString(name), JsonString(name), split.manifest->present(), files, lengths);
}

}  // namespace

std::string SerializeTimmInfo(std::span<const TimmSplit> splits) {
  std::map<std::string, const TimmSplit*> by_name;
  for (const TimmSplit& split : splits) by_name[split.name.empty() ? "train" : split.name] = &split;
  // timm asks for "train" and "validation" unless told otherwise.
  for (const TimmSplit& split : splits) {
    const std::string name = AsciiLower(split.name);
    if (name == "train") by_name.try_emplace(name, &split);
    if (IsOneOf(name, {"val", "valid", "validation"})) by_name.try_emplace("validation", &split);
  }
  std::string entries;
  for (const auto& [name, split] : by_name)
    entries += (entries.empty() ? "" : ",\n") + Describe(name, *split);
  return absl::StrFormat("%s  \"splits\": {\n%s\n  }\n}\n", kStart, entries);
}

bool IsOurTimmInfo(std::string_view start) { return start.starts_with(kStart); }

}  // namespace shardpack

#include "packer/input/invocation.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/format/flat_json.h"

namespace shardpack {
namespace {

std::string PythonValue(const std::vector<std::string>& values) {
  if (values.size() > 1) return JsonList(values);
  return values[0] == "yes" ? "True" : values[0] == "no" ? "False" : JsonString(values[0]);
}

std::string AsKeywords(const Invocation::Options& options) {
  std::vector<std::string> keywords;
  std::set<std::string_view> done;
  for (const auto& option : options) {
    if (!done.insert(option.first).second) continue;
    std::vector<std::string> values;
    for (const auto& [name, value] : options) {
      if (name == option.first) values.push_back(value);
    }
    keywords.push_back(option.first + "=" + PythonValue(values));
  }
  return absl::StrJoin(keywords, ", ");
}

}  // namespace

std::string SpellOptions(const Invocation::Options& options, OptionSpelling spell) {
  if (spell.keywords) return AsKeywords(options);
  std::vector<std::string> flags;
  flags.reserve(options.size());
  for (const auto& [name, value] : options)
    flags.push_back(spell(name, value.empty() ? "" : ShellWord(value)));
  return Printable(absl::StrJoin(flags, " "));
}

std::string Invocation::Offer(std::string_view purpose, const Options& added,
                              const std::vector<std::string>& dropped) const {
  if (sources.empty()) return absl::StrFormat("\n%s, add %s", purpose, SpellOptions(added, spell));
  Options all = options;
  const bool has_patterns = std::ranges::count(added, "files", &Options::value_type::first) > 0;
  std::erase_if(all, [&](const auto& option) {
    if (has_patterns && IsOneOf(option.first, {"field", "layout", "pairs", "sidecars", "trees"})) return true;
    return std::ranges::count(dropped, option.first) > 0 ||
           std::ranges::count(added, option.first, &Options::value_type::first) > 0;
  });
  all.insert(all.end(), added.begin(), added.end());
  if (spell.keywords) {
    return absl::StrFormat("\n%s, run:\n  shardpack.build(%s, %s, %s)", purpose,
                           sources.size() == 1 ? JsonString(sources[0]) : JsonList(sources),
                           JsonString(output), AsKeywords(all));
  }
  std::string paths;
  for (const std::string& source : sources) paths += ShellWord(source) + " ";
  return absl::StrFormat("\n%s, run:\n  shardpack build %s %s", purpose, Printable(paths + ShellWord(output)),
                         SpellOptions(all, spell));
}

std::string Invocation::OfferInstead(std::string_view purpose, Options added) const {
  // Overwriting a dataset that is appended to would lose its old samples.
  if (std::ranges::count(options, "append", &Options::value_type::first) > 0)
    return Invocation{.spell = spell}.Offer(purpose, added);
  if (!sources.empty() && !is_dry_run) added.emplace_back("overwrite", spell.keywords ? "yes" : "");
  return Offer(purpose, added);
}

}  // namespace shardpack

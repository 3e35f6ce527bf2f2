#include "packer/input/local/patterns/file_matches.h"

#include <unordered_map>
#include <unordered_set>

#include "common/base/spelling.h"
#include "common/base/text.h"
#include "common/dataset/sample_names.h"
#include "common/format/sample_metadata.h"

namespace shardpack {
namespace {

bool AcceptAny(const Captures&) { return true; }

bool CanPair(const Pattern& files, const Pattern& field) {
  return (field.placeholders() & ~files.placeholders()) == 0;
}

bool MayBeField(const File& file, const FieldPattern& field) {
  return field.name == FieldPattern::kByEnding
             ? !file.is_image
             : file.is_image || field.name != FieldPattern::kMask || field.pattern.names_extension();
}

size_t KeyBytes(const Captures& captures) {
  return captures.values[kKey].size() + captures.values[kKeyWithFolders].size();
}

}  // namespace

absl::StatusOr<Patterns> Patterns::Parse(const std::vector<std::string>& files,
                                         const std::vector<std::string>& fields) {
  Patterns patterns;
  for (const std::string& text : files) {
    ASSIGN_OR_RETURN(patterns.files.emplace_back(), Pattern::Parse(text));
  }
  for (const std::string& text : fields) {
    const size_t equals = text.find('=');
    FieldPattern& field = patterns.fields.emplace_back(FieldPattern{AsciiLower(text.substr(0, equals))});
    const bool is_plain = AsFieldName(field.name) == field.name && !field.name.starts_with('.') &&
                          !field.name.ends_with('.') && field.name != kMetadataField;
    if (equals == 0 || equals == std::string::npos || (!is_plain && field.name != FieldPattern::kByEnding)) {
      return InvalidArgument(
          "'%s' does not start with the name of a field; give one like 'mask=masks/{key}.png'",
          Printable(text));
    }
    if (StemOf(field.name) == FieldPattern::kMask && HasImageExtension(field.name))
      field.name = FieldPattern::kMask;
    ASSIGN_OR_RETURN(field.pattern, Pattern::Parse(text.substr(equals + 1)));
    if (field.pattern.placeholders() == 0 || std::ranges::none_of(patterns.files, [&](const Pattern& each) {
          return CanPair(each, field.pattern);
        })) {
      return InvalidArgument(
          "nothing says which image a file of '%s' belongs to; put {key} in both patterns, and no "
          "placeholder in the field's alone",
          Printable(text));
    }
  }
  return patterns;
}

absl::StatusOr<FileMatches> FileMatches::Find(const Patterns& patterns, std::span<const uint32_t> files,
                                              const Inventory& inventory) {
  FileMatches matches(patterns, inventory);
  if (patterns.are_users) {
    for (const Pattern& pattern : patterns.files) matches.FindLeads(pattern, files);
    for (const FieldPattern& field : patterns.fields) matches.FindLeads(field.pattern, files);
  }
  for (const uint32_t file : files) {
    const auto fits = std::ranges::find_if(patterns.files, [&](const Pattern& pattern) {
      return (inventory.files[file].is_image || pattern.names_extension()) &&
             matches.Match(pattern, file, AcceptAny);
    });
    if (fits != patterns.files.end())
      matches.samples_.push_back({file, static_cast<uint32_t>(fits - patterns.files.begin())});
  }
  for (uint32_t field = 0; field < patterns.fields.size(); ++field) {
    const size_t before = matches.pairs_.size();
    for (const Strictness strictness : {kSameSource, kSameFolders, kAnywhere}) {
      RETURN_IF_ERROR(matches.PairField(field, strictness, files));
      if (matches.pairs_.size() > before || !patterns.are_users) break;
    }
  }
  std::ranges::stable_sort(matches.pairs_, {}, &Pair::sample);
  std::ranges::sort(matches.field_files_);
  if (patterns.are_users) RETURN_IF_ERROR(matches.CheckOneFileEach());
  return matches;
}

bool FileMatches::Match(const Pattern& pattern, uint32_t file, const Pattern::Accept& accept) const {
  const File& found = inventory_.files[file];
  const std::string_view inner = inventory_.roots[found.root].Inner(found.path());
  const auto lead = leads_.find({&pattern, found.root});
  return lead == leads_.end() ? pattern.Match(inner, accept)
                              : pattern.Match(JoinPath(lead->second, inner), accept);
}

// Paths leave out the folder around an archive's content, but the user sees it in the archive's listing.
void FileMatches::FindLeads(const Pattern& pattern, std::span<const uint32_t> files) {
  while (!files.empty()) {
    const uint32_t number = inventory_.files[files[0]].root;
    const Root& root = inventory_.roots[number];
    const std::span<const uint32_t> own(files.begin(), std::ranges::find_if(files, [&](uint32_t file) {
                                          return inventory_.files[file].root != number;
                                        }));
    files = files.subspan(own.size());
    std::vector<std::string> leads;
    for (const std::string& around : {root.prefix, JoinPath(root.prefix, root.wrapper)})
      ForEachEnding(around, [&](std::string_view ending) { leads.emplace_back(ending); });
    const auto matches = [&] {
      return std::ranges::any_of(own, [&](uint32_t file) { return Match(pattern, file, AcceptAny); });
    };
    // The shortest comes first, and the wrapper before the source's name.
    for (auto lead = leads.rbegin(); lead != leads.rend() && !matches(); ++lead)
      leads_[{&pattern, number}] = *lead;
  }
}

std::string FileMatches::ValueOf(const Sample& sample, Placeholder placeholder) const {
  std::string value;
  if (!patterns_.files[sample.pattern].has(placeholder)) return value;
  Match(patterns_.files[sample.pattern], sample.file, [&](const Captures& captures) {
    value = captures.values[placeholder];
    return true;
  });
  return value;
}

absl::Status FileMatches::PairField(uint32_t field, Strictness strictness, std::span<const uint32_t> files) {
  const FieldPattern& wanted = patterns_.fields[field];
  const Pattern& pattern = wanted.pattern;
  const bool compares_folders = strictness != kAnywhere && pattern.has_folder_wildcard() &&
                                std::ranges::any_of(patterns_.files, &Pattern::has_folder_wildcard);
  const auto shared_by = [&](uint32_t file, const Captures& captures) {
    std::string shared = absl::StrFormat("%d %d", strictness == kSameSource ? inventory_.files[file].root : 0,
                                         compares_folders ? captures.folders : 0);
    for (int i = 0; i < kPlaceholders; ++i) {
      if (pattern.has(static_cast<Placeholder>(i)))
        shared.append(1, '\0').append(Respell(captures.values[i], Spelling::kJoined));
    }
    return shared;
  };
  std::unordered_map<std::string, std::vector<uint32_t>> owners;
  for (uint32_t sample = 0; sample < samples_.size(); ++sample) {
    const Sample& owner = samples_[sample];
    if (!CanPair(patterns_.files[owner.pattern], pattern)) continue;
    Match(patterns_.files[owner.pattern], owner.file, [&](const Captures& captures) {
      owners[shared_by(owner.file, captures)].push_back(sample);
      return true;
    });
  }

  std::unordered_set<uint32_t> taken;
  for (const Pair& pair : pairs_) taken.insert(pair.file);
  std::vector<uint32_t> found_files;
  const size_t pairs_before = pairs_.size();
  for (const uint32_t file : files) {
    const File& candidate = inventory_.files[file];
    if (!MayBeField(candidate, wanted) || taken.contains(file)) continue;
    const size_t first = pairs_.size();
    const auto pair_with_owners = [&](const Captures& captures) {
      const auto found = owners.find(shared_by(file, captures));
      if (found == owners.end() || (wanted.name == FieldPattern::kByEnding && captures.last_star.empty()))
        return false;
      const auto name_of = [&](uint32_t sample) { return inventory_.files[samples_[sample].file].name(); };
      // x.jpg.json belongs to x.jpg alone, as the field "json".
      const auto named = std::ranges::find(found->second, StemOf(candidate.name()), name_of);
      const bool is_named = wanted.name == FieldPattern::kByEnding && named != found->second.end();
      const uint32_t ending = is_named ? ExtensionOf(candidate.name()).size() : captures.last_star.size();
      for (const uint32_t sample : is_named ? std::span(named, 1) : std::span(found->second)) {
        if (samples_[sample].file != file) pairs_.push_back({sample, file, field, ending});
      }
      return pairs_.size() > first;
    };
    if (Match(pattern, file, pair_with_owners) || IsNoSample(pattern, file)) found_files.push_back(file);
    if (!patterns_.are_users || pairs_.size() < first + 2 ||
        !(pattern.has(kKey) || pattern.has(kKeyWithFolders)))
      continue;
    const std::string_view one = inventory_.files[samples_[pairs_[first].sample].file].path(),
                           other = inventory_.files[samples_[pairs_.back().sample].file].path();
    if (ParentOf(one) == ParentOf(other)) continue;
    return InvalidArgument(
        "%s could belong to %s or to %s; put more placeholders, such as {path} for {key}, in both patterns",
        Printable(candidate.path()), Printable(one), Printable(other));
  }
  if (pairs_.size() > pairs_before)
    field_files_.insert(field_files_.end(), found_files.begin(), found_files.end());
  return absl::OkStatus();
}

// Whether the field's pattern says more about the file than the samples' does, as {key}_mask.png does beside
// {key}.png.
bool FileMatches::IsNoSample(const Pattern& field, uint32_t file) const {
  return Match(field, file, [&](const Captures& as_field) {
    return std::ranges::none_of(patterns_.files, [&](const Pattern& pattern) {
      return Match(pattern, file, [&](const Captures& as_sample) {
        return CanPair(pattern, field) && KeyBytes(as_sample) <= KeyBytes(as_field);
      });
    });
  });
}

absl::Status FileMatches::CheckOneFileEach() const {
  const auto twice = std::ranges::adjacent_find(pairs_, [&](const Pair& a, const Pair& b) {
    return a.sample == b.sample && a.field == b.field &&
           patterns_.fields[a.field].name != FieldPattern::kByEnding;
  });
  if (twice == pairs_.end()) return absl::OkStatus();
  const auto show = [&](uint32_t file) { return Printable(inventory_.files[file].path()); };
  return InvalidArgument("both %s and %s could be the %s of %s; narrow the pattern '%s' to one of them",
                         show(twice[0].file), show(twice[1].file), patterns_.fields[twice->field].name,
                         show(samples_[twice->sample].file),
                         Printable(patterns_.fields[twice->field].pattern.text()));
}

}  // namespace shardpack

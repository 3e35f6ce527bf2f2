#include "tools/cli/subset_arguments.h"

#include "packer/input/table/name_list.h"

namespace shardpack::cli {

void SubsetArguments::Declare(Command& command) {
  command.Add({"--where", "FILTER",
               "Only the samples of DATASET that pass, like 'score>=0.3'; may be repeated", Texts(where_),
               true});
  command.Add({"--only-ids", "FILE", "Only these samples of DATASET, one id on each line", Text(ids_file_)});
  command.Add({"--only-paths", "FILE", "Only these samples of DATASET, one source path or key on each line",
               Text(paths_file_)});
  command.Add({"--only-classes", "A,B,...", "Only these classes of DATASET", Names(classes_)});
  command.Add(EncodingOption("--encoding", encoding_));
}

absl::StatusOr<SubsetSpec> SubsetArguments::Read() const {
  SubsetSpec spec{.where = where_};
  if (!classes_.empty()) spec.classes = classes_;
  if (ids_file_) {
    ASSIGN_OR_RETURN(const NameList list, ReadNameList(*ids_file_, Listed::kIds, {encoding_, LogToStderr}));
    std::vector<int64_t>& ids = spec.ids.emplace();
    for (const TextLine& line : list.names) {
      const std::optional<int64_t> id = ParseInteger<int64_t>(line.text);
      if (!id) {
        return InvalidArgument("%s, line %d: '%s' is not an id; give one whole number on each line",
                               Printable(*ids_file_), line.number, Printable(line.text.substr(0, 80)));
      }
      ids.push_back(*id);
    }
  }
  if (paths_file_) {
    ASSIGN_OR_RETURN(NameList list, ReadNameList(*paths_file_, Listed::kPaths, {encoding_, LogToStderr}));
    std::vector<std::string>& paths = spec.paths.emplace();
    for (TextLine& line : list.names) paths.push_back(std::move(line.text));
  }
  return spec;
}

}  // namespace shardpack::cli

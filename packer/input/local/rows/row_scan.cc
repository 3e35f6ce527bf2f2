#include "packer/input/local/rows/row_scan.h"

#include "absl/strings/str_replace.h"
#include "common/base/bytes.h"
#include "common/base/text.h"
#include "common/format/flat_json.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/python_process.h"

namespace shardpack {
namespace {

constexpr int kRowProtocol = 1;  // As in shardpack._rows.
constexpr double kSecondsBetweenReports = 30;
constexpr const char* kRowScript =
    "try:\n"
    "    from shardpack._rows import main\n"
    "except ImportError as error:\n"
    "    sys.exit(f'shardpack: {error}')\n"
    "main(sys.argv[1:])\n";

// The work folder is reached through one of our descriptors.
constexpr const char* kOwnFiles = "/proc/self/fd/";
std::string OwnFilesForOthers() { return absl::StrFormat("/proc/%d/fd/", getpid()); }

// A flat JSON object from shardpack._rows, whose docstring lists the kinds.
struct RowMessage {
  NamedCells members;

  const Cell& operator[](std::string_view key) const {
    static const Cell kAbsent;
    const auto found = std::ranges::find(members, key, &NamedCells::value_type::first);
    return found == members.end() ? kAbsent : found->second;
  }
  std::vector<std::string> Texts(std::string_view key) const {
    std::vector<std::string> texts;
    for (const Scalar& value : (*this)[key].values) texts.push_back(Cell::Of(value).Text());
    return texts;
  }
  uint64_t Number(std::string_view key) const {
    return ParseInteger<uint64_t>((*this)[key].Text()).value_or(0);
  }
};

bool DescribesFiles(const InputOptions& options) {
  return !options.files.empty() || options.layout != Layout::kAuto;
}

std::vector<std::string> ArgumentsFor(const InputOptions& options, const InputContext& context) {
  std::vector<std::string> arguments = {
      absl::StrFormat("--protocol=%d", kRowProtocol), "--config=" + options.config,
      "--image-column=" + options.image_column,
      "--label-column=" + (options.labels.files.empty() ? options.labels.label_column : "")};
  if (DescribesFiles(options)) arguments.emplace_back("--as-files");
  for (const std::string& field : options.fields) arguments.push_back("--field=" + field);
  for (const std::string& column : options.columns) arguments.push_back("--column=" + column);
  if (!context.invocation.is_dry_run) {
    arguments.push_back("--scratch=" +
                        absl::StrReplaceAll(context.scratch, {{kOwnFiles, OwnFilesForOthers()}}));
    arguments.push_back(
        absl::StrFormat("--shuffle=%d,%d,%d", context.first_order, context.last_order, context.seed));
  }
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), options.roots.begin(), options.roots.end());
  return arguments;
}

class RowScan {
 public:
  RowScan(PythonProcess& python, const InputContext& context, Contents& contents)
      : python_(python),
        context_(context),
        contents_(contents),
        inventory_(contents.inventory),
        draft_(contents.draft) {}

  absl::StatusOr<std::string> Run() {
    draft_.extras.emplace_back();
    while (true) {
      ASSIGN_OR_RETURN(const RowMessage message, Next());
      const std::string kind = message["kind"].Text();
      if (kind == "row") AddSample(message);
      if (kind == "file") AddFile(message);
      if (kind == "start") OpenSpill(message.Number("bytes"));
      if (kind == "note") context_.log(Printable(message["text"].Text()));
      if (kind == "error") return Refusal(message);
      if (kind != "end") continue;

      std::erase_if(draft_.splits, [](const auto& split) { return split.second.catalog.size() == 0; });
      return message["folder"].Text();
    }
  }

 private:
  absl::Status Fill(char* out, size_t size) {
    ASSIGN_OR_RETURN(const size_t got, python_.Read(out, size));
    if (got == size) return absl::OkStatus();
    const std::string python = Printable(PythonProcess::Executable());
    if (has_answered_)
      return IoError(
          "%s ended while it read the Parquet files; unless it says why above, it may have run out of memory",
          python);
    return IoError(
        "Parquet files and Hub datasets are read by shardpack's Python package, which %s lacks; set "
        "SHARDPACK_PYTHON to a Python that has it, or run:\n  %s -m pip install 'shardpack[parquet]'",
        python, python);
  }

  absl::StatusOr<RowMessage> Next() {
    char size[sizeof(uint32_t)];
    RETURN_IF_ERROR(Fill(size, sizeof(size)));
    has_answered_ = true;
    std::string json(LoadLittle<uint32_t>(size), '\0');
    RETURN_IF_ERROR(Fill(json.data(), json.size()));
    ASSIGN_OR_RETURN(NamedCells members, ParseJsonRow(json));
    return RowMessage{std::move(members)};
  }

  absl::Status Refusal(const RowMessage& message) const {
    std::string text =
        absl::StrReplaceAll(Printable(message["text"].Text()), {{OwnFilesForOthers(), kOwnFiles}});
    const std::string option = message["option"].Text();
    for (const std::string& value : message.Texts("choices"))
      text += context_.invocation.Offer("For " + Printable(value), {{option, value}});
    return message["is_usage"].Text() == "true" ? InvalidArgument("%s", text) : IoError("%s", text);
  }

  // Python fills the spill, so here it is only read.
  void OpenSpill(uint64_t all_bytes) {
    contents_.spill = std::make_unique<Spill>(
        Spill::PlanFor(context_.scratch, context_.first_order, context_.last_order, all_bytes));
  }

  void AddFile(const RowMessage& message) {
    const std::string name = message["split"].Text();
    const Root& root =
        inventory_.roots.emplace_back(Root{.location = message["location"].Text(),
                                           .name = std::string(BaseName(message["prefix"].Text())),
                                           .prefix = message["prefix"].Text(),
                                           .split = name,
                                           .is_archive = true,
                                           .stamp = Hash(message["stamp"].Text())});
    split_ =
        &draft_.splits
             .try_emplace(name, Split{.name = name, .shown = Printable(root.location), .needs_labels = false})
             .first->second;
    if (context_.invocation.is_dry_run) split_->rows = split_->rows.value_or(0) + message.Number("rows");
    const std::vector<std::string> classes = message.Texts("classes");
    label_kind_ = classes.empty() ? LabelName::Kind::kCell : LabelName::Kind::kFolder;
    if (!classes.empty() && !declared_.empty() && classes != draft_.declared_classes &&
        !std::exchange(has_other_classes_, true)) {
      context_.log(
          absl::StrFormat("warning: %s lists its classes otherwise than the first file, so they are matched "
                          "by name, and some get other labels than it stores",
                          Printable(root.location)));
    }
    for (const std::string& each : classes) {
      if (declared_.insert(each).second) draft_.declared_classes.push_back(each);
    }
  }

  void AddSample(const RowMessage& message) {
    const Root& root = inventory_.roots.back();
    const std::string_view path = inventory_.paths.View(message["path"].Text());
    const std::vector<std::string> names = message.Texts("fields"), sizes = message.Texts("sizes"),
                                   positions = message.Texts("positions");
    std::vector<Catalog::Member> members;
    for (size_t i = 0; i < std::min({names.size(), sizes.size(), positions.size()}); ++i) {
      const std::string& name = names[i];
      const Field::Role role = name == "mask."                       ? Field::Role::kMask
                               : name.empty() || name.ends_with('.') ? Field::Role::kImage
                                                                     : Field::Role::kOther;
      members.push_back({static_cast<uint32_t>(inventory_.files.size()), draft_.fields.Number({role, name})});
      const bool is_source = name.empty() && HasImageExtension(path);
      File& file = inventory_.Add(inventory_.roots.size() - 1,
                                  is_source ? std::string(path) : absl::StrFormat("%s.%s", path, name));
      file.fate = Fate::kUsed;
      file.bytes = std::min(ParseInteger<uint64_t>(sizes[i]).value_or(0), kMaxFileBytes + 1);
      file.position = ParseInteger<uint64_t>(positions[i]).value_or(File::kNotSpilled);
    }
    if (!message["fault"].is_null()) inventory_.faults[path.data()] = Printable(message["fault"].Text());
    split_->catalog.Add(path, LabelOf(message["label"].Text()), members);

    NamedCells cells;
    for (const auto& [key, cell] : message.members) {
      if (key.starts_with(':')) cells.emplace_back(key.substr(1), cell);
    }
    if (!cells.empty()) draft_.extra_rows[path.data()].emplace_back(0, rows_);
    AddRow(draft_.extras[0], rows_++, cells);
    if (Now() > last_report_ + kSecondsBetweenReports) {
      last_report_ = Now();
      context_.log(
          absl::StrFormat("reading %s: %s so far", Printable(root.location), Quantity(rows_, "row")));
    }
  }

  int32_t LabelOf(const std::string& text) {
    if (text.empty()) return kNoLabel;
    if (label_kind_ == LabelName::Kind::kCell) return draft_.labels.Number({label_kind_, AsLabel(text)});
    split_->class_folders.try_emplace(text, split_->shown);
    return draft_.labels.Number({label_kind_, text});
  }

  PythonProcess& python_;
  const InputContext& context_;
  Contents& contents_;
  Inventory& inventory_;
  Draft& draft_;
  Split* split_ = nullptr;
  LabelName::Kind label_kind_ = LabelName::Kind::kCell;
  std::set<std::string> declared_;
  uint32_t rows_ = 0;
  double last_report_ = Now();
  bool has_answered_ = false, has_other_classes_ = false;
};

}  // namespace

bool HoldsRows(const Inventory& inventory, const InputOptions& options, const Log& log) {
  // The page of a Hub dataset may show a few pictures.
  constexpr uint64_t kPicturesOnAPage = 5;
  if (DescribesFiles(options)) return false;
  if (std::ranges::any_of(inventory.roots, &Root::is_archive)) return false;
  Examples tables;
  uint64_t images = 0;
  bool has_card = false, has_hub_names = false, are_numbered = true;
  for (const File& file : inventory.files) {
    images += file.is_image;
    has_card |= file.name() == "README.md";
    if (file.is_image || ExtensionOf(file.name()) != "parquet") continue;
    const auto names_it = [&](const std::string& labels) { return BaseName(labels).ends_with(file.name()); };
    if (file.name() == "metadata.parquet" || std::ranges::any_of(options.labels.files, names_it)) continue;
    has_hub_names |= file.name().find("-of-") != std::string_view::npos;
    are_numbered &= IsDigits(StemOf(file.name()));  // As those that img2dataset writes beside its folders.
    tables.Add(file.path());
  }
  if (tables.count() == 0) return false;
  if (images == 0 || has_hub_names || (has_card && images <= kPicturesOnAPage)) return true;
  if (!are_numbered)
    log(absl::StrFormat("packing the images, and not %s; to pack Parquet files, name them as the sources",
                        tables.List()));
  return false;
}

absl::StatusOr<std::string> ScanRows(const InputOptions& options, const InputContext& context,
                                     Contents& contents) {
  if (DescribesFiles(options) && !IsOnHub(options.roots[0])) {
    return InvalidArgument("%s and %s describe files, not the rows of a Parquet file.%s",
                           context.spell("files"), context.spell("layout"),
                           context.invocation.Offer("To pack it", {}, {"files", "field", "layout"}));
  }
  ASSIGN_OR_RETURN(const auto python,
                   PythonProcess::Start(kRowScript, ArgumentsFor(options, context), context.stop));
  ASSIGN_OR_RETURN(std::string folder, RowScan(*python, context, contents).Run());
  if (folder.empty() && contents.draft.splits.empty())
    return NotFound("%s has no rows with images; check that it is the right dataset",
                    Printable(options.roots[0]));
  return folder;
}

}  // namespace shardpack

#include "packer/input/local/files/archive_scan.h"

#include "common/base/bytes.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "packer/input/local/boxes/yolo_text.h"
#include "packer/input/local/files/archive_walk.h"
#include "packer/input/local/files/joined_tars.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/files/unwrap.h"

namespace shardpack {
namespace {

constexpr uint64_t kPieceBytes = 4 * kMiB;
constexpr double kSecondsBetweenNews = 30;

class ArchiveScan {
 public:
  ArchiveScan(uint32_t root, Inventory& inventory, Spill* spill, const InputContext& context,
              double& last_news)
      : number_(root),
        root_(inventory.roots[root]),
        inventory_(inventory),
        spill_(spill),
        context_(context),
        last_news_(last_news) {}

  absl::Status Run(const InputOptions& options) {
    const Layout layout = options.layout;
    root_.first_file = inventory_.files.size();
    RETURN_IF_ERROR(WalkArchive(root_.location, layout != Layout::kWebDataset, context_.stop,
                                context_.reading(),
                                [&](const WalkedMember& walked) { return Take(walked); }));
    root_.end_file = inventory_.files.size();
    // As in a folder, an archive that lies among images is ignored rather than opened.
    if (has_own_images_) DropNested();
    root_.is_webdataset =
        layout == Layout::kWebDataset || (layout == Layout::kAuto && options.files.empty() && is_tar_ &&
                                          LooksLikeWebDataset(root_, inventory_));
    if (root_.is_webdataset) return absl::OkStatus();
    ResolveLinks();
    if (!has_dot_entry_) Unwrap(root_, inventory_, layout);
    return CheckJoinedTars(root_, inventory_, joins_, layout);
  }

 private:
  absl::Status Take(const WalkedMember& walked) {
    using Kind = ArchiveMember::Kind;
    const std::string path = JoinPath(root_.prefix, walked.path);
    const Kind kind = walked.member.kind;
    is_tar_ = walked.reader.is_tar();
    joins_.resize(walked.joins, inventory_.files.size());
    if (walked.path.empty()) {
      has_dot_entry_ = true;
    } else if (IsHiddenPath(walked.path)) {
      if (kind != Kind::kFolder) inventory_.ignored[Fate::kHidden].Add(path);
    } else if (kind == Kind::kFolder) {
      root_.bare_folders[path];
    } else {
      File& file = inventory_.Add(number_, path);
      file.member = walked.number;
      if (!walked.holder.empty()) {
        if (nested_.empty() || nested_.back().holder != walked.holder)
          nested_.push_back({walked.holder, inventory_.files.size() - 1});
        nested_.back().end = inventory_.files.size();
      }
      if (kind == Kind::kFile) return Keep(walked, file);
      file.fate = Fate::kLink;
      if (!walked.link_target.empty())
        links_.emplace_back(&file, inventory_.paths.View(JoinPath(root_.prefix, walked.link_target)));
    }
    return absl::OkStatus();
  }

  absl::Status Keep(const WalkedMember& walked, File& file) {
    if (Now() > last_news_ + kSecondsBetweenNews) {
      last_news_ = Now();
      context_.log(absl::StrFormat("reading %s: %s so far", Printable(root_.location),
                                   Quantity(inventory_.files.size(), "file")));
    }
    has_own_images_ |= file.is_image && walked.holder.empty();
    file.bytes = std::min(walked.member.size, kMaxFileBytes + 1);
    if (file.bytes > kMaxFileBytes) return absl::OkStatus();

    const uint64_t order = GuessOrder(walked.path, file.is_image);
    const bool is_cls = ExtensionOf(walked.path) == "cls", is_kaggle = file.name() == kKaggleLabels;
    const bool may_be_yolo = file.bytes <= kMaxYoloFileBytes && MayBeYoloFile(walked.path);
    const bool is_wanted = spill_ != nullptr && (spill_->Covers(order) || root_.is_pipe);
    if (!is_wanted && !is_cls && !is_kaggle && !may_be_yolo && file.bytes > 0) return absl::OkStatus();
    if (file.bytes > kPieceBytes && !is_kaggle)
      return is_wanted ? SpillInPieces(walked, order, file) : absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string bytes, walked.reader.ReadAll(kMaxFileBytes));
    file.bytes = bytes.size();
    if (is_cls && bytes.size() <= kMaxClsBytes) file.number = ParseCls(bytes);
    if (may_be_yolo && IsWorthKeepingForYolo(walked.path, bytes))
      inventory_.yolo_texts[{number_, file.member}] = bytes;
    if (is_kaggle) {
      ASSIGN_OR_RETURN(inventory_.kaggle_labels, DecodeText(bytes, inventory_.Locate(file)));
      file.fate = Fate::kUsed;
    }
    if (!is_wanted) return absl::OkStatus();
    ASSIGN_OR_RETURN(file.position, spill_->Put(GuessGroup(walked.path), order, bytes));
    return absl::OkStatus();
  }

  // Spills a member piece by piece, so that a large one, which may not even be packed, is never whole in
  // memory. The pieces lie end to end in the spill.
  absl::Status SpillInPieces(const WalkedMember& walked, uint64_t order, File& file) {
    Scratch<char> piece;
    file.bytes = 0;
    for (size_t got = kPieceBytes; got == kPieceBytes && file.bytes <= kMaxFileBytes; file.bytes += got) {
      ASSIGN_OR_RETURN(got, walked.reader.Read(piece.Reserve(kPieceBytes), kPieceBytes));
      ASSIGN_OR_RETURN(const uint64_t position,
                       spill_->Put(GuessGroup(walked.path), order, {piece.data(), got}));
      file.position = std::min(file.position, position);
    }
    return absl::OkStatus();
  }

  // Guesses a member's place in the shuffle before the layout is known. It assumes that a top folder named
  // after the archive will be unwrapped, and that a non-image belongs to an image with the last one's
  // extension.
  uint64_t GuessOrder(std::string_view path, bool is_image) {
    if (!has_dot_entry_ && TopOf(ParentOf(path)) == root_.name) path.remove_prefix(root_.name.size() + 1);
    const std::string_view stem = StemOf(path);
    if (is_image) image_ending_ = path.substr(stem.size());
    const std::string sample = image_ending_.empty() ? std::string(path) : std::string(stem) + image_ending_;
    return Hash(JoinPath(root_.prefix, sample), context_.seed);
  }

  int GuessGroup(std::string_view path) const {
    static_assert(kNoSplit < Spill::kGroups);
    int group = SplitOrder(root_.split);
    for (path = ParentOf(path); root_.split.empty() && !path.empty(); path = ParentOf(path)) {
      if (const int order = SplitOrder(BaseName(path)); order != kNoSplit) group = order;
    }
    return group;
  }

  void DropNested() {
    for (const Nested& nested : nested_) {
      const std::string holder = JoinPath(root_.prefix, nested.holder);
      inventory_.ignored[Fate::kNoImage].Add(holder);
      for (size_t i = nested.first; i < nested.end; ++i) inventory_.files[i].fate = Fate::kUsed;
      const std::string folder(ArchiveStem(holder).value_or(holder));
      root_.bare_folders.erase(folder);
      // This range is every path below the folder, because '0' is the character after '/'.
      root_.bare_folders.erase(root_.bare_folders.lower_bound(folder + "/"),
                               root_.bare_folders.lower_bound(folder + "0"));
    }
  }

  // A link to a file in the same archive stands for that file, as it would once unpacked.
  void ResolveLinks() {
    if (links_.empty()) return;
    std::vector<const File*> by_path;
    for (size_t i = root_.first_file; i < root_.end_file; ++i) by_path.push_back(&inventory_.files[i]);
    std::stable_sort(by_path.begin(), by_path.end(),
                     [](const File* a, const File* b) { return a->path() < b->path(); });
    constexpr int kLongestChain = 8;
    for (int round = 0; round < kLongestChain; ++round) {
      std::erase_if(links_, [&](const auto& link) {
        const auto after =
            std::upper_bound(by_path.begin(), by_path.end(), link.second,
                             [](std::string_view path, const File* file) { return path < file->path(); });
        if (after == by_path.begin()) return false;
        const File& target = **std::prev(after);
        if (target.path() != link.second || target.fate != Fate::kOpen) return false;
        File& file = *link.first;
        std::tie(file.position, file.member, file.bytes, file.number) =
            std::tie(target.position, target.member, target.bytes, target.number);
        if (file.fate == Fate::kLink) file.fate = Fate::kOpen;
        return true;
      });
    }
  }

  struct Nested {
    std::string holder;
    size_t first = 0, end = 0;
  };

  const uint32_t number_;
  Root& root_;
  Inventory& inventory_;
  Spill* const spill_;  // Null in a dry run.
  const InputContext& context_;
  double& last_news_;
  bool is_tar_ = true, has_dot_entry_ = false, has_own_images_ = false;
  std::string image_ending_;
  std::vector<Nested> nested_;
  std::vector<size_t> joins_;
  std::vector<std::pair<File*, std::string_view>> links_;
};

absl::Status SortAgain(std::span<WantedFile> wanted, Inventory& inventory, std::unique_ptr<Spill>& spill,
                       const std::stop_token& stop) {
  std::sort(wanted.begin(), wanted.end(), [&](const WantedFile& a, const WantedFile& b) {
    return inventory.files[a.file].position < inventory.files[b.file].position;
  });
  Spill::Plan plan = spill->plan();
  ++plan.generation;
  auto sorted = std::make_unique<Spill>(plan);
  RETURN_IF_ERROR(sorted->Prepare(0));
  Scratch<char> bytes;
  for (const WantedFile& want : wanted) {
    RETURN_IF_ERROR(CheckNotStopped(stop));
    File& file = inventory.files[want.file];
    spill->DropBefore(file.position);
    RETURN_IF_ERROR(spill->Read(file.position, bytes.Reserve(file.bytes + 1), file.bytes));
    ASSIGN_OR_RETURN(file.position, sorted->Put(want.group, want.order, {bytes.data(), file.bytes}));
  }
  spill->DropBefore(File::kNotSpilled);
  spill = std::move(sorted);
  return absl::OkStatus();
}

absl::Status ReadAgain(std::span<WantedFile> wanted, Inventory& inventory, Layout layout, Spill& spill,
                       const InputContext& context) {
  const auto place = [&](const WantedFile& want) {
    return std::pair(inventory.files[want.file].root, inventory.files[want.file].member);
  };
  std::sort(wanted.begin(), wanted.end(), [&](const auto& a, const auto& b) { return place(a) < place(b); });
  while (!wanted.empty()) {
    const uint32_t root = place(wanted[0]).first;
    const std::string& location = inventory.roots[root].location;
    const auto take = [&](const WalkedMember& walked) -> absl::Status {
      const auto is_next = [&] {
        return !wanted.empty() && place(wanted[0]) == std::pair(root, walked.number);
      };
      if (!is_next()) return absl::OkStatus();
      ASSIGN_OR_RETURN(const std::string bytes, walked.reader.ReadAll(kMaxFileBytes));
      for (; is_next() && inventory.files[wanted[0].file].bytes == bytes.size(); wanted = wanted.subspan(1)) {
        ASSIGN_OR_RETURN(inventory.files[wanted[0].file].position,
                         spill.Put(wanted[0].group, wanted[0].order, bytes));
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(
        WalkArchive(location, layout != Layout::kWebDataset, context.stop, {context.encoding}, take));
    if (!wanted.empty() && place(wanted[0]).first == root)
      return IoError("%s changed while it was read; pack again when it is complete", Printable(location));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Spill>> ScanArchives(Inventory& inventory, const InputOptions& options,
                                                    const InputContext& context) {
  uint64_t bytes = 0, pipes = 0, archives = 0;
  for (const Root& root : inventory.roots) {
    archives += root.is_archive;
    pipes += root.is_pipe;
    bytes += MulDiv(root.bytes, context.last_order - context.first_order, UINT64_MAX);
  }
  if (archives == 0) return nullptr;
  std::unique_ptr<Spill> spill;
  if (!context.invocation.is_dry_run) {
    spill = std::make_unique<Spill>(Spill::Plan{context.scratch, context.first_order, context.last_order,
                                                bytes + pipes * Spill::kStreamBytesGuess, context.spell});
    RETURN_IF_ERROR(spill->Prepare(bytes));
  }
  double last_news = Now();
  for (uint32_t root = 0; root < inventory.roots.size(); ++root) {
    if (inventory.roots[root].is_archive)
      RETURN_IF_ERROR(ArchiveScan(root, inventory, spill.get(), context, last_news).Run(options));
  }
  if (spill) RETURN_IF_ERROR(spill->Flush());
  return spill;
}

absl::Status SettleSpill(std::vector<WantedFile> wanted, Inventory& inventory, Layout layout,
                         std::unique_ptr<Spill>& spill, const InputContext& context) {
  // A file that two samples share is placed once.
  std::sort(wanted.begin(), wanted.end(), [](const auto& a, const auto& b) { return a.file < b.file; });
  wanted.erase(std::unique(wanted.begin(), wanted.end(),
                           [](const auto& a, const auto& b) { return a.file == b.file; }),
               wanted.end());
  const auto missing = std::partition(wanted.begin(), wanted.end(), [&](const WantedFile& want) {
    return inventory.files[want.file].position != File::kNotSpilled;
  });
  const auto misplaced = std::count_if(wanted.begin(), missing, [&](const WantedFile& want) {
    return !spill->IsInPlace(inventory.files[want.file].position, want.order);
  });
  // Sort again if over a tenth of the files are misplaced: a seek costs about as much as moving ten files.
  if (misplaced * 10 > missing - wanted.begin())
    RETURN_IF_ERROR(SortAgain({wanted.begin(), missing}, inventory, spill, context.stop));
  RETURN_IF_ERROR(ReadAgain({missing, wanted.end()}, inventory, layout, *spill, context));
  return spill->Flush();
}

}  // namespace shardpack

#include "packer/job/pack.h"

#include <algorithm>

#include "common/base/cores.h"
#include "common/base/file_names.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/job/append.h"
#include "packer/job/dry_run.h"
#include "packer/job/json_columns.h"
#include "packer/job/overwrite.h"
#include "packer/job/pack_checks.h"
#include "packer/job/parts.h"
#include "packer/job/shortage.h"
#include "packer/job/split_labels.h"
#include "packer/job/split_packer.h"
#include "packer/output/journal.h"

namespace shardpack {
namespace {

// A hash of the samples' paths and labels, and of every setting that shapes their bytes.
uint64_t IdentityOf(const InputSplit& split) {
  const SampleSettings& settings = split.settings;
  uint64_t identity = Hash(absl::StrFormat("%d %d %d %s", static_cast<int>(settings.check),
                                           settings.short_side, settings.quality, settings.metadata_field));
  if (settings.optimize_jpeg) identity = Hash("optimize_jpeg", identity);
  for (const std::string& name : settings.classes) identity = Hash(name, identity);
  for (const std::string& key : settings.json_keys) identity = Hash(key, identity);
  for (size_t sample = 0; sample < split.size(); ++sample) {
    const SampleInput outline = split.Outline(sample);
    identity = Hash(outline.source_path, identity + outline.label);
    for (const auto& [name, cell] : outline.cells) identity = Hash(name + cell.Json(), identity);
    if (outline.objects) identity = Hash(outline.objects->Serialize(), identity);
    for (const FieldInput& input : outline.fields)
      identity = Hash(input.path, Hash(input.field.name, identity + static_cast<int>(input.field.role)));
  }
  return identity;
}

// Removes all work but the finished shards, which the next run can use.
void TidyAfterFailure(const Workspace& workspace, const std::string& stage) {
  workspace.RemoveScratch(stage).IgnoreError();
  if (HasJournal(workspace.work()) || LoadStagedPack(workspace, stage).ok()) return;
  size_t kept = 0;
  const std::string folder = workspace.StagePath(stage);
  for (const std::string& name : NamesIn(folder).value_or(std::vector<std::string>()))
    kept += RemoveUnfinishedWork(JoinPath(folder, name));
  if (kept == 0) return workspace.RemoveStage(stage).IgnoreError();
  workspace.log()(absl::StrFormat("keeping %s in %s; the command that packed them resumes from there",
                                  Quantity(kept, "finished shard"),
                                  Printable(JoinPath(workspace.root(), kWorkName))));
}

// One run of the packer in a locked output.
class PackRun final : public Packing {
 public:
  PackRun(PackOptions options, std::unique_ptr<Workspace> workspace, const std::string& stage)
      : options_(std::move(options)),
        workspace_(std::move(workspace)),
        staged_{.stage = stage, .overwrite = options_.overwrite, .append = options_.append} {}

  ~PackRun() override {
    CloseInput();
    if (finished_) return;
    // Memory may have run out.
    Guarded([&] {
      if (!workspace_->is_held())
        return options_.scratch.empty() ? absl::OkStatus() : RemoveTree(context_.scratch);
      TidyAfterFailure(*workspace_, staged_.stage);
      return absl::OkStatus();
    }).IgnoreError();
  }

  absl::Status Prepare() {
    ASSIGN_OR_RETURN(old_, ExamineOutput(*workspace_));
    if (is_fresh() && !workspace_->completed_job())
      RETURN_IF_ERROR(CheckNothingToOverwrite(*workspace_, old_));
    if (!old_.datasets.at("").exists() && old_.splits.empty())
      RETURN_IF_ERROR(CheckOutputIsNoSource(options_));
    context_ = ContextFor(options_);
    std::tie(context_.first_order, context_.last_order) = OrderRange(options_.part.value_or(Part()));
    if (const Manifest* base = options_.append ? LeadingManifest(*workspace_, old_) : nullptr) {
      context_.known_classes = base->classes;
      context_.known_columns = base->columns;
      if (!base->shards.empty()) compression_ = base->shards.back().compression();
    } else {
      context_.known_classes = ClassesOfOtherSplits(*workspace_, old_);
      if (!context_.known_classes.empty()) {
        options_.log(
            absl::StrFormat("keeping the labels of the other splits of %s", Printable(workspace_->root())));
      } else if (const Manifest* replaced = LeadingManifest(*workspace_, old_)) {
        context_.replaced_classes = replaced->classes;
      }
    }
    compression_ = options_.compression.value_or(compression_);
    ASSIGN_OR_RETURN(context_.scratch, workspace_->ClaimScratch(staged_.stage, options_.scratch));
    return absl::OkStatus();
  }

  const InputContext& context() const override { return context_; }

  absl::Status Explain(const absl::Status& status) const override { return workspace_->Explain(status); }

  uint64_t old_samples() const override {
    const absl::StatusOr<Manifest>& base = old_.datasets.at(workspace_->only_split()).manifest;
    return options_.append && base.ok() ? base->present() : 0;
  }

  absl::StatusOr<PackSummary> Finish(Input input) override {
    input_ = std::move(input);
    RETURN_IF_ERROR(NameDatasets());
    for (size_t i = 0; i < names_.size(); ++i) RETURN_IF_ERROR(PlanSplit(*input_.splits[i], names_[i]));
    if (workspace_->completed_job() && IsCompletedJob()) return SummarizeOutput(*workspace_);
    RETURN_IF_ERROR(CheckNotStopped(options_.stop));
    if (is_fresh()) RETURN_IF_ERROR(CheckNothingToOverwrite(*workspace_, old_, names_));

    RETURN_IF_ERROR(DropOtherWork());
    PackProgress progress;
    for (SplitPacker& packer : packers_) {
      RETURN_IF_ERROR(packer.Resume());
      progress.total += packer.task().selection.size();
      progress.done += packer.task().selection.size() - packer.samples_left();
    }
    if (options_.check_space)
      RETURN_IF_ERROR(CheckSpace(workspace_->root(), packers_, context_.first_order, options_));

    uint64_t stamps = 0;
    std::vector<std::string> notes;
    for (SplitPacker& packer : packers_) {
      ASSIGN_OR_RETURN(staged_.splits.emplace_back(), packer.Run(progress));
      stamps += packer.stamps();
      packer.AddNotes(notes);
    }
    CloseInput();
    RETURN_IF_ERROR(workspace_->RemoveScratch(staged_.stage));
    RETURN_IF_ERROR(SyncFolder(workspace_->StagePath(staged_.stage)));
    RETURN_IF_ERROR(Annotate(CheckStagedPack(*workspace_, staged_), "", "; run the command again"));
    RETURN_IF_ERROR(CheckNotStopped(options_.stop));
    ASSIGN_OR_RETURN(PackSummary summary,
                     options_.part ? FinishPart() : PublishParts(*workspace_, {&staged_, 1}, Job(stamps)));
    summary.notes.insert(summary.notes.end(), notes.begin(), notes.end());
    if (!options_.part) RETURN_IF_ERROR(workspace_->RemoveStage(staged_.stage));
    finished_ = true;
    return summary;
  }

 private:
  bool is_fresh() const { return !options_.append && !options_.overwrite; }

  // The input may hold files open in the scratch folder, so it is closed before that is removed.
  void CloseInput() {
    packers_.clear();
    input_ = {};
  }

  absl::Status NameDatasets() {
    for (const auto& split : input_.splits) {
      if (!split->name.empty() && !workspace_->only_split().empty()) {
        return InvalidArgument("the source has splits, but %s is one split of %s; give that as the output",
                               Printable(options_.output), Printable(workspace_->root()));
      }
      names_.push_back(split->name.empty() ? workspace_->only_split() : split->name);
    }
    ASSIGN_OR_RETURN(old_, ExamineOutput(*workspace_, names_));
    staged_.base = BaseIdentity(old_);
    staged_.notes = input_.notes;
    if (options_.input.check == Check::kLenient)
      staged_.notes.emplace_back(
          "Images were checked leniently, so read them with a recipe that sets lenient");
    staged_.options = Shaping() + (options_.append ? " --append" : options_.overwrite ? " --overwrite" : "");
    return absl::OkStatus();
  }

  // The options that shape the shards, apart from those in SampleSettings. The text is hashed and stored, so
  // it is the same for every caller.
  std::string Shaping() const {
    return absl::StrFormat("shardpack %s --shard-size %d --seed %d --compress %s", SHARDPACK_VERSION,
                           options_.shard_bytes, options_.seed,
                           compression_ == Compression::kZstd ? "zstd" : "none");
  }

  absl::Status PlanSplit(InputSplit& split, const std::string& name) {
    const absl::StatusOr<Manifest>& base = old_.datasets.at(name).manifest;
    const bool has_base = options_.append && base.ok();
    if (has_base) InheritJsonKeys(base->columns, split.settings.columns, split.settings.json_keys);
    const std::string folder = JoinPath(workspace_->root(), name);
    SplitPacker::Task task{.split = &split,
                           .staging = JoinPath(workspace_->StagePath(staged_.stage), StagedFolder(name)),
                           .shown = Printable(folder),
                           .compression = compression_,
                           .threads = options_.threads > 0 ? options_.threads : UsableCores(),
                           .result = {.name = name, .manifest = {.seed = options_.seed}}};
    task.result.manifest.classes = split.settings.classes;
    task.result.manifest.columns = split.settings.columns;
    task.result.manifest.short_side = split.settings.short_side;
    task.result.manifest.quality = split.settings.quality;
    if (name.empty())
      WarnOfOtherLabelsBeside(options_.output, task.result.manifest.classes, options_.log, options_.spell);
    if (split.name.empty() && task.result.manifest.short_side > 0 && options_.input.shrink.short_side > 0 &&
        !options_.input.shrink.evaluation_too &&
        IsOneOf(SplitHint(BaseName(WithoutEndSlashes(folder))), {"val", "test"})) {
      options_.log(
          absl::StrFormat("warning: shrinking the images of %s, which is named for evaluation; leave out %s "
                          "to keep them at full size",
                          task.shown, options_.spell("short_side")));
    }
    const uint64_t identity = Hash(name + SerializeManifest(task.result.manifest), IdentityOf(split));
    staged_.input_hash = Hash(HashToHex(identity), staged_.input_hash);
    task.settings_hash = Hash(Shaping(), identity);
    task.selection.Add(FindOrder(split, context_.first_order, false),
                       FindOrder(split, context_.last_order, true));

    if (options_.append)
      RETURN_IF_ERROR(CheckAppendable(*workspace_, old_, name, task.result.manifest, options_.spell));
    if (options_.overwrite)
      RETURN_IF_ERROR(CheckNothingReturns(*workspace_, old_, name, split, task.selection, task.threads));
    if (options_.overwrite && base.ok()) RETURN_IF_ERROR(CheckOverwrite(folder, *base, split, options_));
    RETURN_IF_ERROR(
        CheckPlaceForShards(*workspace_, old_, name, has_base ? base->shards.size() : 0, compression_));
    if (has_base) {
      const Selection all = task.selection;
      ASSIGN_OR_RETURN(task.selection, SelectNewSamples(folder, split, all, options_, task.threads));
      task.result.existing = all.size() - task.selection.size();
      ASSIGN_OR_RETURN(task.result.retried, FindRetried(folder, split, task.selection));
    } else if (options_.append) {
      options_.log(absl::StrFormat("%s holds no dataset yet, so one is started", task.shown));
    }
    packers_.emplace_back(options_, std::move(task));
    return absl::OkStatus();
  }

  absl::Status DropOtherWork() const {
    RETURN_IF_ERROR(options_.part ? ForgetStagedPack(*workspace_, staged_.stage)
                                  : workspace_->RemoveStagesExcept({staged_.stage}));
    const std::string stage = workspace_->StagePath(staged_.stage);
    ASSIGN_OR_RETURN(const std::vector<std::string> folders, NamesIn(stage));
    for (const std::string& folder : folders) {
      const auto is_for = [&](const std::string& name) { return folder == StagedFolder(name); };
      if (!folder.starts_with(StagedFolder("")) || std::any_of(names_.begin(), names_.end(), is_for))
        continue;
      options_.log(absl::StrFormat("dropping work kept in %s: the source's splits have changed",
                                   Printable(workspace_->root())));
      RETURN_IF_ERROR(RemoveTree(JoinPath(stage, folder)));
    }
    return absl::OkStatus();
  }

  uint64_t Job(uint64_t stamps) const {
    return Hash(staged_.options + HashToHex(stamps), staged_.input_hash);
  }

  bool IsCompletedJob() const {
    uint64_t stamps = 0;
    for (const SplitPacker& packer : packers_)
      stamps += SumStamps(*packer.task().split, packer.task().selection, options_.stop);
    return Job(stamps) == workspace_->completed_job();
  }

  absl::StatusOr<PackSummary> FinishPart() const {
    RETURN_IF_ERROR(SaveStagedPack(*workspace_, staged_));
    PackSummary summary{.notes = staged_.notes};
    for (const StagedSplit& split : staged_.splits) {
      SplitSummary& line =
          summary.splits.emplace_back(Summarize(JoinPath(workspace_->root(), split.name), split.manifest));
      line.source_bytes = split.source_bytes;
      line.existing = split.existing;
      line.damaged = split.skipped.size();
    }
    return summary;
  }

  const PackOptions options_;
  const std::unique_ptr<Workspace> workspace_;
  StagedPack staged_;
  OldOutput old_;
  Compression compression_ = Compression::kZstd;
  InputContext context_;
  Input input_;
  std::vector<std::string> names_;  // Of the datasets that the input's splits go to.
  std::vector<SplitPacker> packers_;
  bool finished_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Packing>> Packing::Begin(PackOptions options) {
  RETURN_IF_ERROR(CheckUsage(options));
  const std::string stage = options.part ? PartStage(*options.part) : "whole";
  ASSIGN_OR_RETURN(
      std::unique_ptr<Workspace> workspace,
      Workspace::Open(options.output, options.log, options.spell.Switches(), options.part ? stage : ""));
  options.log = [log = options.log, held = workspace.get()](const std::string& line) {
    log(held->Shown(line));
  };
  auto run = std::make_unique<PackRun>(std::move(options), std::move(workspace), stage);
  RETURN_IF_ERROR(run->Explain(run->Prepare()));
  return run;
}

InputContext ContextFor(const PackOptions& options) {
  return {.seed = options.seed,
          .log = options.log,
          .stop = options.stop,
          .spell = options.spell,
          // A part stores its notes for whoever merges it, so they are always in the command's spelling.
          .spell_in_notes = options.part ? OptionSpelling() : options.spell,
          .invocation = {options.input.roots, options.output, options.given, options.spell, options.dry_run},
          .encoding = options.encoding,
          .strict = options.strict};
}

absl::StatusOr<PackSummary> Pack(const PackOptions& options) {
  PackSummary summary;
  const absl::Status status = Guarded([&]() -> absl::Status {
    if (options.dry_run) {
      RETURN_IF_ERROR(CheckUsage(options));
      ASSIGN_OR_RETURN(summary, DescribePack(options));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Packing> packing, Packing::Begin(options));
    return packing->Explain([&]() -> absl::Status {
      ASSIGN_OR_RETURN(Input input, OpenInput(options.input, packing->context()));
      ASSIGN_OR_RETURN(summary, packing->Finish(std::move(input)));
      return absl::OkStatus();
    }());
  });
  RETURN_IF_ERROR(ExplainShortage(status, options.spell));
  return summary;
}

}  // namespace shardpack

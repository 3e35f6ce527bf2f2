#include "packer/job/option_table.h"

namespace shardpack {
namespace {

constexpr int kMaxThreads = 4096;
constexpr const char* kCheckHelp =
    "Of each image: all of it (default), all but what Pillow forgives, or its header";

auto YesOrNo(std::optional<bool>& out) { return Choice<bool>(out, {{"yes", true}, {"no", false}}); }

auto CheckNamed(Check& out) {
  return Choice<Check>(out,
                       {{"full", Check::kFull}, {"lenient", Check::kLenient}, {"header", Check::kHeader}});
}

auto Trees(InputOptions& options) {
  return [&options](const std::string& text) {
    const size_t comma = text.find(',');
    if (comma == 0 || comma == std::string::npos || comma + 1 == text.size())
      return InvalidArgument("'%s' is not two folders, like images,masks", Printable(text));
    options.image_tree = text.substr(0, comma);
    options.mask_tree = text.substr(comma + 1);
    return absl::OkStatus();
  };
}

}  // namespace

std::vector<Option> OptionTable(PackOptions& options) {
  InputOptions& input = options.input;
  LabelOptions& labels = input.labels;
  ShrinkOptions& shrink = input.shrink;
  std::vector<Option> table = {
      {"dry_run", "", "Show the splits, classes, fields and patterns, and write nothing",
       Switch(options.dry_run)},
      {"files", "PATTERN", "The images, like 'photos/{split}/{class}/{key}.jpg'. May be repeated",
       Texts(input.files), true},
      {"field", "NAME=PATTERN", "A file for each image, like 'mask=truth/{key}.png'. May be repeated",
       Texts(input.fields), true},
      {"shard_size", "SIZE", "The most bytes in a shard, like 500M or 1.5GiB (default 1GB)",
       Parsed(options.shard_bytes, ParseSize)},
      {"seed", "N", "Of the shuffle (default 0)", Seed(options.seed)},
      {"compress", "zstd|none", "none writes plain tar (default: zstd, or as the dataset appended to)",
       Choice<Compression>(options.compression,
                           {{"zstd", Compression::kZstd}, {"none", Compression::kNone}})},
      {"strict", "", "Fail on a damaged image or a bad box instead of leaving it out",
       Switch(options.strict)},
      {"overwrite", "", "Replace a dataset in OUT, once the new one is complete", Switch(options.overwrite)},
      {"append", "", "Add shards to the dataset in OUT; its ids and labels stay", Switch(options.append)},
      {"existing", "skip|add", "What --append does with paths that OUT has (default: go by their content)",
       Choice<Existing>(options.existing, {{"skip", Existing::kSkip}, {"add", Existing::kAdd}})},
      {"part", "I/N|auto", "Pack part I (from 0) of N, for 'merge'; auto asks Slurm or mpirun",
       Text(options.part_text)},
      {"scratch", "DIR", "Where archives are spilled for the shuffle (default: under OUT)",
       Text(options.scratch)},
      {"skip_space_check", "", "Pack even if the disk seems too small", Switch(options.check_space, false)},
      {"threads", "N", "That check and compress (default: all cores)",
       Integer(options.threads, 0, kMaxThreads)},
      {"layout", "KIND", "classes, flat (no labels), clips or webdataset (default: as the files suggest)",
       Choice<Layout>(input.layout, {{"auto", Layout::kAuto},
                                     {"classes", Layout::kClasses},
                                     {"flat", Layout::kFlat},
                                     {"clips", Layout::kClips},
                                     {"webdataset", Layout::kWebDataset}})},
      {"pairs", "yes|no", "Whether x.png or x_mask.png is the mask of x.jpg", YesOrNo(input.pairs)},
      {"trees", "IMAGES,MASKS", "The names of parallel folders of images and of their masks", Trees(input)},
      {"sidecars", "yes|no", "Whether files such as x.txt are packed with x.jpg", YesOrNo(input.sidecars)},
      {"labels", "[SPLIT=]FILE",
       "Labels by path: CSV, TSV, 'path label' lines or JSON Lines. May be repeated", Texts(labels.files),
       true},
      {"boxes", "[SPLIT=]FILE", "Boxes in COCO's JSON. May be repeated. A YOLO tree needs no flag",
       Texts(input.boxes), true},
      {"path_column", "NAME|N", "The label file's column of paths", Text(labels.path_column)},
      {"label_column", "NAME|N", "The column of labels in a label file or in Parquet, or 'none'",
       Text(labels.label_column)},
      {"unlabelled", "skip|keep|fail", "What becomes of files without a row (default skip)",
       Choice<Unlabelled>(
           labels.unlabelled,
           {{"skip", Unlabelled::kSkip}, {"keep", Unlabelled::kKeep}, {"fail", Unlabelled::kFail}})},
      {"classes", "FILE|DATASET", "Take the classes and their order from a list or a dataset",
       Text(labels.classes)},
      {"class_order", "codepoint|natural", "Of new classes: as in torchvision (default), or as in timm",
       Choice<ClassOrder>(labels.order,
                          {{"codepoint", ClassOrder::kCodePoint}, {"natural", ClassOrder::kNatural}})},
      EncodingOption("encoding", options.encoding),
      {"config", "NAME", "Of a Hub dataset that has several", Text(input.config)},
      {"image_column", "NAME", "Of Parquet files that have several images in a row",
       Text(input.image_column)},
      {"columns", "A,B,...",
       "Keep these columns of the label files, or keys of each sample's JSON, as columns",
       Names(input.columns), true},
      {"where", "FILTER", "Of datasets, pack only the samples that pass, like 'score>=0.3'. May be repeated",
       Texts(input.where), true},
      {"short_side", "PX", "Shrink larger images, and their masks, to this short side",
       Count(shrink.short_side, 1)},
      {"quality", "1-100", absl::StrFormat("Of shrunk JPEGs (default %d)", ShrinkOptions::kDefaultQuality),
       Integer(shrink.quality, 1, 100)},
      {"shrink_eval", "", "Shrink val and test too", Switch(shrink.evaluation_too)},
      {"optimize_jpeg", "", "Rewrite progressive JPEGs, which makes them quick to read and changes no pixel",
       Switch(input.optimize_jpeg)},
      {"check", "full|lenient|header", kCheckHelp, CheckNamed(input.check)}};
  for (Option& option : table) {
    option.take = [&options, name = option.name, is_switch = option.value.empty(),
                   take = option.take](const std::string& text) {
      if (is_switch || !text.empty()) options.given.emplace_back(name, text);
      return take(text);
    };
  }
  return table;
}

std::vector<Option> OptionTable(AdoptOptions& options) {
  return {
      {"classes", "FILE|DATASET", "The class names, one on each line, from label 0", Text(options.classes)},
      EncodingOption("encoding", options.encoding),
      {"columns", "A,B,...", "Keep these keys of each sample's JSON as columns", Names(options.columns),
       true},
      {"check", "full|lenient|header", kCheckHelp, CheckNamed(options.check)},
      {"strict", "", "Fail on a damaged image, a sample without an image or a key that returns",
       Switch(options.strict)},
      {"overwrite", "", "Replace the indexes and manifest of other tars in DIR", Switch(options.overwrite)},
      {"threads", "N", "Tars that are read at once (default: one for each core)",
       Integer(options.threads, 0, kMaxThreads)}};
}

}  // namespace shardpack
